// Each job is a driver or a shell with one child for each stage. Time passes in steps in which memory changes little.

#include "memninja/sim/simulator.hpp"

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>

namespace memninja {

namespace {

/// The share of the limit by which memory may change in one step near the limit.
constexpr double kChangePerStep = 0.005;
/// With more processes than this, a step may pass the end of some. Otherwise the cost would be quadratic.
constexpr std::size_t kMostExactProcesses = 200;
constexpr Seconds kShortestStep = 1e-7;
constexpr Bytes kDriverSize = 256 * kKiB;

struct SimProcess {
  ProcessId id;
  SimulatedMachine::Process* state;
  std::size_t job;
  std::size_t index;
  const Curve* curve;
  /// It is negative during the stage's delay.
  Seconds age;
  bool advances = false;

  [[nodiscard]] double share_done() const { return std::clamp(age / std::max(curve->duration, 1e-9), 0.0, 1.0); }
  /// Memory rises steadily over the first half of a step, and falls at once.
  [[nodiscard]] Bytes size(Seconds later = 0) const {
    const std::vector<Bytes>& steps = curve->steps;
    const double position =
        std::clamp((age + later) / std::max(curve->duration, 1e-9), 0.0, 1 - 1e-9) * static_cast<double>(steps.size());
    const auto at = static_cast<std::size_t>(position);
    const Bytes before = std::min(at == 0 ? 0 : steps[at - 1], steps[at]);
    return before + scaled(steps[at] - before, std::min(1.0, 2 * (position - static_cast<double>(at))));
  }
};

class Simulation {
 public:
  Simulation(const std::vector<SimJob>& jobs, const SimMachine& given)
      : jobs_(jobs), given_(given), states_(jobs.size()), left_(jobs.size()) {
    machine_.reading.levels[0].limit = given.limit;
    machine_.allows_parking = given.can_park;
    machine_.disk_speed = given.disk_speed;
    machine_.disk_size = given.disk_size;
    machine_.time = 0;
    machine_.foreign = given.foreign(0);
    machine_.cost_per_process = given.delays ? given.delays->cost_per_process : 0;
    machine_.time_for = [this](Seconds cost) { return cost / pace_; };
    machine_.pass = [this](Seconds duration) { pass(duration, false); };
  }

  SimResult run(Seconds patience) {
    plan();
    while (left_ > 0 && !has_failed_ && machine_.time < patience &&
           result_.longest_standstill < given_.policy.longest_hold) {
      for (Build& build : builds_) serve(build);
      if (left_ > 0) pass(std::ranges::min_element(builds_, {}, &Build::wakes_at)->wakes_at - machine_.time, true);
    }
    result_.finished = left_ == 0;
    result_.time = machine_.time;
    result_.written = machine_.written;
    result_.kernel_kills = static_cast<int>(machine_.kills);
    return result_;
  }

 private:
  struct Build {
    ProcessId process;
    Governor governor;
    Seconds wakes_at = 0;
    /// The index of each job by its id.
    std::map<JobId, std::size_t> indices{};

    Build(SimulatedMachine& machine, const Controller::Machine& shape, const Policy& policy)
        : process(machine.spawn({"memninja"})), governor(machine.platform(process), shape, {}, policy) {}
  };
  enum class StageState { kWaiting, kRunning, kDone };
  struct JobState {
    JobSpec spec{};
    JobId id{};
    std::size_t unmet = 0;
    std::vector<std::size_t> dependents{};
    int runs = 0;
    // These are of its present run.
    ProcessId root{};
    int threads = 1;
    std::vector<StageState> stages{};
    Bytes files = 0;
  };

  void plan() {
    Policy policy = given_.policy;
    if (!given_.delays) policy.shortest_check = policy.shortest_sample = policy.waits_before_hold = kShortestStep / 100;
    for (std::size_t i = jobs_.size(); i-- > 0;) {
      JobSpec& spec = states_[i].spec;
      const JobSpec after = std::exchange(spec, jobs_[i].spec);
      std::tie(spec.time_after, spec.commands_after, spec.order) =
          std::tuple(after.time_after, after.commands_after, i);
      states_[i].unmet = jobs_[i].needs.size();
      for (const std::size_t need : jobs_[i].needs) {
        JobSpec& before = states_[need].spec;
        before.time_after = std::max(before.time_after, spec.time_after + spec.estimate.curve.duration);
        before.commands_after =
            std::max(before.commands_after, spec.commands_after + (jobs_[i].stages.empty() ? 0 : 1));
        states_[need].dependents.push_back(i);
      }
      while (builds_.size() <= jobs_[i].build)
        builds_.emplace_back(
            machine_, Controller::Machine{given_.slots, std::min(given_.cores, 1024), given_.pool_depths}, policy);
    }
    if (given_.time_for_make > 0) {
      make_ = machine_.spawn({"make", builds_[0].process, kDriverSize});
      builds_[0].governor.watch_below(builds_[0].process);
    }
    std::vector<std::size_t> ready;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      Build& build = builds_[jobs_[i].build];
      if (!is_under_make(i)) build.indices[states_[i].id = build.governor.add(states_[i].spec)] = i;
      if (states_[i].unmet == 0) ready.push_back(i);
    }
    make_ready(std::move(ready));
  }

  [[nodiscard]] bool is_under_make(std::size_t job) const { return make_ && jobs_[job].build == 0; }

  void make_ready(std::vector<std::size_t> ready) {
    for (std::size_t next = 0; next < ready.size(); ++next) {
      const std::size_t job = ready[next];
      if (jobs_[job].stages.empty()) {
        complete(job, ready);
      } else if (is_under_make(job)) {
        for_make_.push_back(job);
      } else {
        builds_[jobs_[job].build].governor.with_jobs([&](JobTable& table) { table.make_ready(states_[job].id); });
      }
    }
  }

  void complete(std::size_t job, std::vector<std::size_t>& ready) {
    --left_;
    for (const std::size_t dependent : states_[job].dependents) {
      if (--states_[dependent].unmet == 0) ready.push_back(dependent);
    }
  }

  /// Does what the threads of one memninja or memninja-run would.
  void serve(Build& build) {
    for (const auto& [job, outcome] : std::exchange(ended_, {})) conclude(job, outcome);
    if (machine_.time >= build.wakes_at || !given_.delays) {
      const Seconds pause = build.governor.tick();
      build.wakes_at = given_.delays ? machine_.time + pause + given_.delays->lateness() : 1e18;
    }
    for (const Decision& start : build.governor.start_jobs(given_.slots))
      build.governor.started(start, {start_job(build.indices.at(start.job), build.process, start.width),
                                     jobs_[build.indices.at(start.job)].spec.job_class == JobClass::kConsole});
    Governor::News news = build.governor.take_news();
    for (const FoundJob& found : news.found_jobs) {
      if (found.arguments.size() > 1)
        build.governor.describe(found.job, states_[build.indices[found.job] = std::stoul(found.arguments[1])].spec);
    }
    for (const JobId job : news.ended_jobs) {
      build.governor.finish(job);
      build.governor.end(job, Outcome::kSucceeded);
    }
    for (auto& [time, decision, program] : news.events) {
      decision.job = build.indices.contains(decision.job) ? JobId::at(build.indices[decision.job]) : JobId();
      given_.observer(time, decision);
    }
  }

  ProcessId start_job(std::size_t job, ProcessId parent, int width) {
    JobState& state = states_[job];
    const std::string name = jobs_[job].spec.job_class == JobClass::kCompiler ? "cc" : "sh";
    state.root = machine_.spawn({name, parent, kDriverSize, {name, std::to_string(job)}});
    state.threads = width > 1 ? width : jobs_[job].threads;
    state.stages.assign(jobs_[job].stages.size(), StageState::kWaiting);
    result_.most_runs = std::max(result_.most_runs, ++state.runs);
    running_.push_back(job);
    start_stages(job);
    return state.root;
  }

  /// Returns whether any stage runs or is still to.
  bool start_stages(std::size_t index) {
    const SimJob& job = jobs_[index];
    JobState& state = states_[index];
    auto running = std::ranges::count(state.stages, StageState::kRunning);
    for (std::size_t i = 0;
         i < job.stages.size() && running < state.threads && !machine_[state.root].stands(machine_.time); ++i) {
      const Stage& stage = job.stages[i];
      const auto is_done = [&](std::uint32_t earlier) { return state.stages[earlier] == StageState::kDone; };
      if (state.stages[i] != StageState::kWaiting || !std::ranges::all_of(stage.after, is_done)) continue;
      state.stages[i] = StageState::kRunning;
      ++running;
      const std::uint64_t pipe = (std::uint64_t{state.root.value} << 16) + i;
      const ProcessId id = machine_.spawn(
          {.name = stage.program,
           .parent = state.root,
           .pipes = job.is_piped ? std::vector<PipeEnd>{{pipe, false}, {pipe + 1, true}} : std::vector<PipeEnd>(),
           .refuses_parking = job.refuses_parking});
      processes_.push_back({id, &machine_[id], index, i, &stage.curve, -stage.delay});
    }
    return running > 0 || machine_[state.root].stands(machine_.time);
  }

  void conclude(std::size_t job, Outcome outcome) {
    std::optional<Decision> verdict;
    if (!is_under_make(job)) {
      Governor& governor = builds_[jobs_[job].build].governor;
      governor.finish(states_[job].id, outcome != Outcome::kSucceeded);
      verdict = governor.end(states_[job].id,
                             outcome == Outcome::kSucceeded || jobs_[job].spec.is_plain ? outcome : Outcome::kFailed);
    }
    if (std::vector<std::size_t> ready; outcome == Outcome::kSucceeded) {
      complete(job, ready);
      return make_ready(std::move(ready));
    }
    ++result_.restarts;
    has_failed_ = has_failed_ || !verdict || verdict->action == Action::kGiveUp;
  }

  /// With `until_news`, it stops as soon as a build has something to do.
  void pass(Seconds duration, bool until_news) {
    for (const Seconds end = machine_.time + duration; machine_.time < end && !(until_news && !ended_.empty());) {
      find_who_advances();
      advance(std::max(choose_step(end - machine_.time), kShortestStep));
      end_jobs();
      if (!given_.delays) return;
    }
  }

  void find_who_advances() {
    for (SimProcess& process : processes_) process.advances = !process.state->stands(machine_.time);
    if (!machine_.processes.contains(lock_owner_)) lock_owner_ = {};
    int runnable = 0;
    for (SimProcess& process : processes_) {
      const SimJob& job = jobs_[process.job];
      if (job.is_piped)
        process.advances = std::ranges::none_of(processes_, [&](const SimProcess& other) {
          return other.job == process.job && other.state->stands(machine_.time);
        });
      if (job.takes_lock && process.advances && process.share_done() >= 0.5) {
        if (!lock_owner_) lock_owner_ = process.id;
        process.advances = lock_owner_ == process.id;
      }
      process.state->is_runnable = process.advances && !given_.sleeps;
      runnable += process.advances ? 1 : 0;
    }
    machine_.runnable_threads = runnable + (given_.delays ? given_.delays->busy_threads : 0);
    pace_ = std::min(1.0, given_.cores / std::max<double>(machine_.runnable_threads, 1));
  }

  [[nodiscard]] bool does_make_start_jobs() {
    return !for_make_.empty() && std::ssize(running_) < given_.slots && !machine_[make_].stands(machine_.time);
  }

  [[nodiscard]] Seconds choose_step(Seconds step) {
    const Bytes allowed = std::max(scaled(given_.limit, kChangePerStep), (given_.limit - machine_.used()) / 8);
    step = std::min(step, does_make_start_jobs() ? make_needs_ / pace_ : step);
    Bytes to_move = 0;
    for (const SimProcess& process : processes_) {
      const SimulatedMachine::Process& state = *process.state;
      to_move += state.to_park() + state.to_restore() + state.to_page;
      // The governor decides about the processes of a widened job as soon as they are large.
      if (process.advances && state.size < given_.policy.small_process && jobs_[process.job].spec.spare_width > 1)
        step = std::min(step, process.curve->step_duration() / 16);
      if (state.stops_at > machine_.time) step = std::min(step, state.stops_at - machine_.time);
      const Curve& curve = *process.curve;
      const Seconds left = processes_.size() > kMostExactProcesses ? curve.duration / 50 : curve.duration - process.age;
      if (process.advances)
        step = std::min(step, std::min(process.age < 0 ? -process.age : curve.step_duration() / 2, left) / pace_);
    }
    if (to_move > 0) step = std::min(step, static_cast<double>(std::min(to_move, 2 * allowed) + 1) / given_.disk_speed);
    if (std::ranges::none_of(processes_, &SimProcess::advances)) step = std::min(step, given_.policy.shortest_sample);
    const auto growth = [&] {
      Bytes sum = given_.foreign(machine_.time + step) - machine_.foreign;
      for (const SimProcess& process : processes_) {
        const Bytes files =
            scaled(jobs_[process.job].temporary_files, step * pace_ / std::max(process.curve->duration, step));
        sum += process.advances ? process.size(step * pace_) - process.state->size + files : 0;
      }
      return sum;
    };
    while (step > kShortestStep && growth() > allowed) step /= 2;
    return step;
  }

  void advance(Seconds step) {
    const bool make_runs = does_make_start_jobs();
    const Bytes written = machine_.written;
    const Bytes used = machine_.used();
    machine_.move_memory(step);
    bool has_progress = machine_.written != written || machine_.used() != used;
    machine_.foreign = given_.foreign(machine_.time += step);
    for (SimProcess& process : processes_) {
      if (!process.advances) continue;
      has_progress = true;
      const Bytes files = scaled(jobs_[process.job].temporary_files, process.share_done());
      process.state->cpu_time += step * pace_;
      process.age += step * pace_;
      process.state->size = process.size();
      process.state->paging.moved = std::min(process.state->paging.moved, process.state->size);
      const Bytes more_files = scaled(jobs_[process.job].temporary_files, process.share_done()) - files;
      states_[process.job].files += more_files;
      machine_.files += more_files;
    }
    if (make_runs && (make_needs_ -= step * pace_) <= 1e-9) {
      start_job(for_make_.front(), make_, 1);
      for_make_.pop_front();
      make_needs_ = given_.time_for_make;
    }
    if (has_progress) last_progress_ = machine_.time;
    result_.longest_standstill = std::max(result_.longest_standstill, machine_.time - last_progress_);
    result_.peak = std::max(result_.peak, machine_.used() - machine_.foreign);
  }

  void end_jobs() {
    std::map<std::size_t, Outcome> outcomes;
    if (machine_.used() > given_.limit && !processes_.empty()) {
      outcomes[std::ranges::max(processes_, {}, [](const SimProcess& each) { return each.state->resident(); }).job] =
          Outcome::kKilled;
      ++machine_.kills;
    }
    for (const SimProcess& process : processes_) {
      if (process.state->is_ended) outcomes.try_emplace(process.job, Outcome::kEnded);
    }
    std::erase_if(processes_, [&](const SimProcess& process) {
      if (!outcomes.contains(process.job) && (!process.advances || process.share_done() < 1 - 1e-9)) return false;
      states_[process.job].stages[process.index] = StageState::kDone;
      return machine_.processes.erase(process.id) > 0;
    });
    std::erase_if(running_, [&](std::size_t job) {
      if (!outcomes.contains(job) && start_stages(job)) return false;
      machine_.files -= std::exchange(states_[job].files, 0);
      ended_.emplace_back(job, outcomes.contains(job) ? outcomes[job] : Outcome::kSucceeded);
      return machine_.processes.erase(states_[job].root) > 0;
    });
  }

  const std::vector<SimJob>& jobs_;
  const SimMachine& given_;
  SimulatedMachine machine_;
  std::deque<Build> builds_;
  std::vector<JobState> states_;
  std::size_t left_;
  std::vector<std::size_t> running_;
  std::vector<std::pair<std::size_t, Outcome>> ended_;
  std::vector<SimProcess> processes_;
  ProcessId make_;
  std::deque<std::size_t> for_make_;
  Seconds make_needs_ = 0;
  ProcessId lock_owner_;
  /// The share of a core that each runnable thread gets.
  double pace_ = 1;
  Seconds last_progress_ = 0;
  bool has_failed_ = false;
  SimResult result_;
};

}  // namespace

SimResult simulate(const std::vector<SimJob>& jobs, const SimMachine& machine, Seconds patience) {
  return jobs.empty() ? SimResult{true} : Simulation(jobs, machine).run(patience);
}

void give_profile(SimJob& job) {
  // Stages that wait for the same ones run side by side.
  std::map<std::vector<std::uint32_t>, Bytes> peaks;
  Bytes peak = 0;
  for (const Stage& stage : job.stages) {
    Bytes& together = peaks[stage.after];
    together = job.threads > 1 ? together + stage.curve.peak() : stage.curve.peak();
    peak = std::max(peak, together);
  }
  job.spec.estimate = {Basis::kMeasured, {duration_of(job.stages), {peak}}, job.stages};
}

}  // namespace memninja
