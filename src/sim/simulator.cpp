#include "memninja/sim/simulator.hpp"

#include <algorithm>

#include "memninja/sched/headroom.hpp"
#include "memninja/sched/scheduler.hpp"

namespace memninja {

namespace {

/// The share of the limit by which memory may grow between two polls near the limit. Real builds poll as often.
constexpr double kGrowthPerPoll = 0.004;

class Simulation {
 public:
  Simulation(const std::vector<SimJob>& jobs, const SimMachine& machine)
      : jobs_(jobs),
        machine_(machine),
        scheduler_(machine.slots, machine.pool_depths),
        unmet_(jobs.size()),
        dependents_(jobs.size()),
        left_(jobs.size()) {
    result_.observations.resize(jobs.size());
  }

  SimResult run() {
    plan();
    while (left_ > 0 && !failed_) {
      poll();
      // An empty build that starts nothing waits for other programs, and its patience runs out in time.
      advance(runs_.empty() ? 1 : choose_step());
      kill_if_over_limit();
      end_runs();
    }
    result_.finished = !failed_;
    result_.time = now_;
    return std::move(result_);
  }

 private:
  struct Run {
    JobId job;
    int threads;
    double slowdown;
    Seconds progress = 0;
    bool paused = false;
    std::optional<Outcome> outcome{};
    CurveRecorder recorder{};
  };

  void plan() {
    std::vector<Seconds> after(jobs_.size());
    for (std::size_t i = jobs_.size(); i-- > 0;) {
      const Seconds own = jobs_[i].phony ? 0 : ordering_duration(jobs_[i].spec.estimate.widths.front().curve.duration);
      unmet_[i] = jobs_[i].needs.size();
      for (const std::size_t need : jobs_[i].needs) {
        after[need] = std::max(after[need], after[i] + own);
        dependents_[need].push_back(i);
      }
    }
    std::vector<std::size_t> ready;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      JobSpec spec = jobs_[i].spec;
      if (jobs_[i].phony) spec.estimate.widths = {{}};
      spec.chain_after = after[i];
      spec.order = static_cast<std::uint32_t>(i);
      scheduler_.step(0, event::Planned{JobId::at(i), std::move(spec)});
      if (unmet_[i] == 0) ready.push_back(i);
    }
    release(std::move(ready));
  }

  void release(std::vector<std::size_t> ready) {
    while (!ready.empty()) {
      const std::size_t index = ready.back();
      ready.pop_back();
      if (jobs_[index].phony) {
        scheduler_.step(now_, event::Dropped{JobId::at(index)});
        complete(index, ready);
      } else {
        scheduler_.step(now_, event::Ready{JobId::at(index)});
      }
    }
  }

  void complete(std::size_t index, std::vector<std::size_t>& ready) {
    --left_;
    for (const std::size_t dependent : dependents_[index]) {
      if (--unmet_[dependent] == 0) ready.push_back(dependent);
    }
  }

  [[nodiscard]] Seconds duration(const Run& run) const { return jobs_[run.job.value].curve.duration * run.slowdown; }

  /// Memory rises steadily over the first half of a step, and falls at once.
  [[nodiscard]] Bytes use(const Run& run, Seconds later = 0) const {
    const SimJob& job = jobs_[run.job.value];
    const std::vector<Bytes>& steps = job.curve.steps;
    const double share = std::min((run.progress + (run.paused ? 0 : later)) / std::max(duration(run), 1e-9), 1 - 1e-9);
    const double position = share * static_cast<double>(steps.size());
    const auto at = static_cast<std::size_t>(position);
    const Bytes before = std::min(at == 0 ? 0 : steps[at - 1], steps[at]);
    const double risen = std::min(1.0, 2 * (position - static_cast<double>(at)));
    return (before + scaled(steps[at] - before, risen)) * run.threads / job.lanes;
  }

  [[nodiscard]] Bytes total(Seconds later = 0) const {
    Bytes sum = 0;
    for (const Run& run : runs_) sum += use(run, later);
    return sum;
  }

  [[nodiscard]] Bytes ceiling() const { return machine_.limit - machine_.foreign(now_); }

  void poll() {
    usage_.clear();
    for (const Run& run : runs_) usage_.push_back({run.job, use(run)});
    machine_.watch(usage_);
    const MemoryView memory{ceiling() - headroom_under(machine_.limit), ceiling(), ceiling(), machine_.limit};
    for (const Decision& decision : scheduler_.step(now_, event::Poll{memory, usage_, machine_.slots})) {
      machine_.observer(now_, decision);
      if (decision.action == Action::kStart) {
        runs_.push_back(
            {decision.job, decision.threads, std::max(1.0, jobs_[decision.job.value].busy_cores / decision.threads)});
      } else if (decision.action != Action::kWait) {
        Run& run = *std::ranges::find(runs_, decision.job, &Run::job);
        run.paused = decision.action != Action::kResume;
        if (decision.action == Action::kEvict) run.outcome = Outcome::kEvicted;
      }
    }
  }

  [[nodiscard]] Seconds choose_step() const {
    Seconds step = 1e9;
    for (const Run& run : runs_) {
      if (run.outcome) return 0;
      if (run.paused) continue;
      const Seconds half_step = duration(run) / static_cast<double>(jobs_[run.job.value].curve.steps.size()) / 2;
      step = std::min({step, half_step, duration(run) - run.progress});
    }
    if (step == 1e9) return 1;
    const Bytes held = total();
    const Bytes allowed = std::max(scaled(machine_.limit, kGrowthPerPoll), (ceiling() - held) / 4);
    while (total(step) - held + machine_.foreign(now_ + step) - machine_.foreign(now_) > allowed && step > 1e-7)
      step /= 2;
    return step;
  }

  void advance(Seconds step) {
    now_ += step;
    for (Run& run : runs_) {
      if (run.paused) continue;
      run.progress += step;
      run.recorder.add(run.progress, use(run));
      if (run.progress >= duration(run) * (1 - 1e-9)) run.outcome = Outcome::kSucceeded;
    }
    result_.peak = std::max(result_.peak, total());
  }

  void kill_if_over_limit() {
    if (runs_.empty() || total() <= ceiling()) return;
    std::ranges::max_element(runs_, {}, [&](const Run& run) { return use(run); })->outcome = Outcome::kKilled;
    ++result_.kernel_kills;
  }

  void end_runs() {
    for (const Run& run : runs_) {
      if (run.outcome) end(run);
    }
    std::erase_if(runs_, [](const Run& run) { return run.outcome.has_value(); });
  }

  void end(const Run& run) {
    const bool succeeded = run.outcome == Outcome::kSucceeded;
    result_.work += run.progress;
    result_.most_runs = std::max(result_.most_runs, scheduler_.job(run.job).runs);
    auto& observations = result_.observations[run.job.value];
    std::erase_if(observations, [&](const Observation& old) { return old.threads == run.threads && !old.complete; });
    observations.push_back({run.threads, run.recorder.finish(run.progress), succeeded});
    for (const Decision& decision : scheduler_.step(now_, event::Ended{run.job, *run.outcome})) {
      machine_.observer(now_, decision);
      failed_ = failed_ || decision.action == Action::kGiveUp;
    }
    if (succeeded) {
      std::vector<std::size_t> ready;
      complete(run.job.value, ready);
      release(std::move(ready));
    } else {
      ++result_.restarts;
      result_.wasted += run.progress;
    }
  }

  const std::vector<SimJob>& jobs_;
  const SimMachine& machine_;
  Scheduler scheduler_;
  std::vector<std::size_t> unmet_;
  std::vector<std::vector<std::size_t>> dependents_;
  std::size_t left_;
  std::vector<Run> runs_;
  std::vector<JobUsage> usage_;
  Seconds now_ = 0;
  bool failed_ = false;
  SimResult result_;
};

}  // namespace

SimResult simulate(const std::vector<SimJob>& jobs, const SimMachine& machine) {
  return Simulation(jobs, machine).run();
}

}  // namespace memninja
