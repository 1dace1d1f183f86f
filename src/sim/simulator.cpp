// Runs the real scheduler on a virtual clock.

#include "memninja/sim/simulator.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "memninja/sched/scheduler.hpp"

namespace memninja {

namespace {

/// The share of the limit by which memory may change between two polls near the limit. Real builds poll as often.
constexpr double kChangePerPoll = 0.005;
/// With more processes than this, a step may pass the end of some. Otherwise the cost would be quadratic.
constexpr std::size_t kMostExactProcesses = 200;

struct SimProcess {
  ProcessId id;
  JobId job;
  std::size_t index;
  const Stage* stage;
  /// It is negative during the stage's delay.
  Seconds age;
  bool is_held = false;
  Bytes parked = 0;
  /// While it is negative, memory moves back in.
  Bytes parking_goal = 0;

  /// Memory rises steadily over the first half of a step, and falls at once.
  [[nodiscard]] Bytes size(Seconds later = 0) const {
    const std::vector<Bytes>& steps = stage->curve.steps;
    const double share =
        std::clamp((age + (is_held ? 0 : later)) / std::max(stage->curve.duration, 1e-9), 0.0, 1 - 1e-9);
    const double position = share * static_cast<double>(steps.size());
    const auto at = static_cast<std::size_t>(position);
    const Bytes before = std::min(at == 0 ? 0 : steps[at - 1], steps[at]);
    return before + scaled(steps[at] - before, std::min(1.0, 2 * (position - static_cast<double>(at))));
  }
  [[nodiscard]] Bytes to_move_out() const { return std::max<Bytes>(std::min(parking_goal, size()) - parked, 0); }
  [[nodiscard]] Bytes to_move_in() const { return parking_goal < 0 ? parked : 0; }
};

class Simulation {
 public:
  Simulation(const std::vector<SimJob>& jobs, const SimMachine& machine)
      : jobs_(jobs),
        machine_(machine),
        scheduler_({machine.slots, 1, machine.pool_depths}, machine.policy),
        unmet_(jobs.size()),
        dependents_(jobs.size()),
        left_(jobs.size()) {}

  SimResult run() {
    poll();
    plan();
    while (left_ > 0 && !failed_) {
      poll();
      for (const Decision& decision : scheduler_.start_jobs(now_, machine_.slots)) carry_out(decision);
      advance(choose_step());
      kill_if_over_limit();
      end_processes();
    }
    result_.finished = !failed_;
    result_.time = now_;
    return result_;
  }

 private:
  enum class StageState { kWaiting, kRunning, kDone };
  struct JobState {
    int threads;
    std::vector<StageState> stages;
    std::optional<Outcome> outcome{};
  };

  void plan() {
    std::vector<JobSpec> specs(jobs_.size());
    for (std::size_t i = jobs_.size(); i-- > 0;) {
      const JobSpec after = std::exchange(specs[i], jobs_[i].spec);
      specs[i].time_after = after.time_after;
      specs[i].commands_after = after.commands_after;
      specs[i].order = static_cast<std::uint32_t>(i);
      unmet_[i] = jobs_[i].needs.size();
      for (const std::size_t need : jobs_[i].needs) {
        specs[need].time_after = std::max(specs[need].time_after, after.time_after + specs[i].estimate.curve.duration);
        specs[need].commands_after =
            std::max(specs[need].commands_after, after.commands_after + (jobs_[i].stages.empty() ? 0 : 1));
        dependents_[need].push_back(i);
      }
    }
    std::vector<std::size_t> ready;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      scheduler_.add(std::move(specs[i]));
      if (unmet_[i] == 0) ready.push_back(i);
    }
    make_ready(std::move(ready));
  }

  void make_ready(std::vector<std::size_t> ready) {
    while (!ready.empty()) {
      const std::size_t index = ready.back();
      ready.pop_back();
      if (jobs_[index].stages.empty()) {
        scheduler_.drop(JobId::at(index));
        complete(index, ready);
      } else {
        scheduler_.make_ready(JobId::at(index));
      }
    }
  }

  void complete(std::size_t index, std::vector<std::size_t>& ready) {
    --left_;
    for (const std::size_t dependent : dependents_[index]) {
      if (--unmet_[dependent] == 0) ready.push_back(dependent);
    }
  }

  void start_stages(JobId id) {
    JobState& job = running_.at(id);
    const std::vector<Stage>& stages = jobs_[id.value].stages;
    auto running = std::ranges::count(job.stages, StageState::kRunning);
    for (std::size_t i = 0; i < stages.size() && running < job.threads; ++i) {
      const auto is_done = [&](std::uint32_t earlier) { return job.stages[earlier] == StageState::kDone; };
      if (job.stages[i] != StageState::kWaiting || !std::ranges::all_of(stages[i].after, is_done)) continue;
      job.stages[i] = StageState::kRunning;
      ++running;
      processes_.push_back({ProcessId::at(started_processes_++), id, i, &stages[i], -stages[i].delay});
    }
    if (running == 0) job.outcome = Outcome::kSucceeded;
  }

  [[nodiscard]] Bytes resident(Seconds later = 0) const {
    Bytes sum = 0;
    for (const SimProcess& process : processes_) sum += process.size(later) - process.parked;
    return sum;
  }

  [[nodiscard]] Bytes ceiling() const { return machine_.limit - machine_.foreign(now_); }

  [[nodiscard]] double pace() const {
    const auto running = std::ranges::count(processes_, false, &SimProcess::is_held);
    return std::min(1.0, machine_.cores / std::max(static_cast<double>(running), 1.0));
  }

  void poll() {
    usage_.clear();
    for (const SimProcess& process : processes_) {
      const JobClass job_class = jobs_[process.job.value].spec.job_class;
      const Role role = job_class == JobClass::kCompiler  ? Role::kCompiler
                        : job_class == JobClass::kConsole ? Role::kConsole
                                                          : Role::kOther;
      usage_.push_back({process.id, process.job, role, process.stage->program, process.size() - process.parked,
                        process.parked, process.age, false, machine_.can_park || role == Role::kCompiler,
                        machine_.can_park, process.to_move_out() + process.to_move_in() > 0});
    }
    machine_.watch(usage_);
    const Bytes brake = ceiling() - machine_.policy.headroom_under(machine_.limit);
    const MemoryView memory{.budget = brake - machine_.policy.lead_under(machine_.limit),
                            .brake = brake,
                            .ceiling = ceiling(),
                            .fatal = ceiling(),
                            .limit = machine_.limit,
                            .foreign = machine_.foreign(now_),
                            .can_park = machine_.can_park,
                            .parking_speed = machine_.parking_speed};
    for (const Decision& decision : scheduler_.poll(now_, memory, usage_)) carry_out(decision);
  }

  void carry_out(const Decision& decision) {
    machine_.observer(now_, decision);
    if (decision.action == Action::kStart) {
      const SimJob& job = jobs_[decision.job.value];
      running_[decision.job] = {decision.width > 1 ? decision.width : job.threads,
                                std::vector(job.stages.size(), StageState::kWaiting)};
      return start_stages(decision.job);
    }
    if (decision.action == Action::kEnd) running_.at(decision.job).outcome = Outcome::kEnded;
    if (decision.action == Action::kEnd || !decision.process || decision.action == Action::kWait) return;
    SimProcess& process = *std::ranges::lower_bound(processes_, decision.process, {}, &SimProcess::id);
    process.is_held = decision.action != Action::kRelease;
    process.parking_goal = decision.action == Action::kPark      ? decision.needed
                           : decision.action == Action::kRestore ? -1
                                                                 : 0;
  }

  [[nodiscard]] Seconds choose_step() const {
    if (std::ranges::any_of(running_, [](const auto& entry) { return entry.second.outcome.has_value(); })) return 0;
    const Bytes held = resident();
    const Bytes allowed = std::max(scaled(machine_.limit, kChangePerPoll), (ceiling() - held) / 8);
    const double speed = pace();
    Seconds step = 1e9;
    Bytes to_move = 0;
    for (const SimProcess& process : processes_) {
      to_move += process.to_move_out() + process.to_move_in();
      if (process.is_held) continue;
      const Curve& curve = process.stage->curve;
      const Seconds left = processes_.size() > kMostExactProcesses ? curve.duration / 50 : curve.duration - process.age;
      step = std::min(step, std::min(process.age < 0 ? -process.age : curve.step_duration() / 2, left) / speed);
    }
    if (to_move > 0)
      step = std::min(step, static_cast<double>(std::min(to_move, 2 * allowed) + 1) / machine_.parking_speed);
    if (step == 1e9) return machine_.policy.turn / 4;
    while (resident(step * speed) - held + machine_.foreign(now_ + step) - machine_.foreign(now_) > allowed &&
           step > 1e-7)
      step /= 2;
    return step;
  }

  void advance(Seconds step) {
    now_ += step;
    const Seconds run = step * pace();
    auto movable = static_cast<Bytes>(std::min(step * machine_.parking_speed, 1e15));
    for (SimProcess& process : processes_) {
      if (!process.is_held) process.age += run;
      const Bytes out = std::min(movable, process.to_move_out());
      process.parked += out;
      result_.parked += out;
      movable -= out;
    }
    for (SimProcess& process : processes_) {
      const Bytes in = std::min(movable, process.to_move_in());
      process.parked -= in;
      movable -= in;
    }
    result_.peak = std::max(result_.peak, resident());
  }

  void kill_if_over_limit() {
    if (processes_.empty() || resident() <= ceiling()) return;
    const auto largest = std::ranges::max_element(
        processes_, {}, [](const SimProcess& process) { return process.size() - process.parked; });
    running_.at(largest->job).outcome = jobs_[largest->job.value].spec.is_plain ? Outcome::kKilled : Outcome::kFailed;
    ++result_.kernel_kills;
  }

  void end_processes() {
    std::vector<JobId> advanced;
    std::erase_if(processes_, [&](const SimProcess& process) {
      JobState& job = running_.at(process.job);
      if (job.outcome) return true;
      if (process.age < process.stage->curve.duration * (1 - 1e-9)) return false;
      job.stages[process.index] = StageState::kDone;
      advanced.push_back(process.job);
      return true;
    });
    for (const JobId job : advanced) start_stages(job);
    std::erase_if(running_, [&](const auto& entry) {
      if (entry.second.outcome) end_job(entry.first, *entry.second.outcome);
      return entry.second.outcome.has_value();
    });
  }

  void end_job(JobId job, Outcome outcome) {
    result_.most_runs = std::max(result_.most_runs, scheduler_.runs_of(job));
    const std::optional<Decision> verdict = scheduler_.end(job, outcome);
    if (verdict) machine_.observer(now_, *verdict);
    if (outcome == Outcome::kSucceeded) {
      std::vector<std::size_t> ready;
      complete(job.value, ready);
      return make_ready(std::move(ready));
    }
    ++result_.restarts;
    failed_ = failed_ || !verdict || verdict->action == Action::kGiveUp;
  }

  const std::vector<SimJob>& jobs_;
  const SimMachine& machine_;
  Scheduler scheduler_;
  std::vector<std::size_t> unmet_;
  std::vector<std::vector<std::size_t>> dependents_;
  std::size_t left_;
  std::map<JobId, JobState> running_;
  /// In the order of their ids.
  std::vector<SimProcess> processes_;
  std::size_t started_processes_ = 0;
  std::vector<ProcessUsage> usage_;
  Seconds now_ = 0;
  bool failed_ = false;
  SimResult result_;
};

}  // namespace

SimResult simulate(const std::vector<SimJob>& jobs, const SimMachine& machine) {
  return Simulation(jobs, machine).run();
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
