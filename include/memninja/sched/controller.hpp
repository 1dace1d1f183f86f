// Makes every decision about memory: the budget, who runs, how room is made, the brake, and when to look again. It has
// no clock, thread or I/O, so real builds, the simulator and the tests all drive this same code.

#pragma once

#include "memninja/sched/commit_watch.hpp"
#include "memninja/sched/job_table.hpp"
#include "memninja/sched/pacing.hpp"
#include "memninja/sched/round.hpp"
#include "memninja/sched/turns.hpp"

namespace memninja {

class Controller {
 public:
  struct Machine {
    /// The most jobs at once.
    int slots = 1;
    int cores = 1;
    std::vector<int> pool_depths{};
  };

  /// A measurement of all processes of the running jobs.
  struct Sample {
    std::span<const ProcessUsage> processes;
    Holdings holdings;
    /// In processor time.
    Seconds cost = 0;
  };
  struct Readings {
    const MemoryReading& memory;
    const Abilities& abilities;
    std::span<const RegistryEntry> other_builds{};
    /// What the clock that all builds share is ahead of this build's.
    Seconds clock_offset = 0;
    int runnable_threads = 0;
    /// Nothing for a quick check.
    std::optional<Sample> sample{};
  };

  struct Step {
    /// What the governor is to do, in this order, and what the reports are to show.
    std::vector<Decision> actions;
    std::vector<Decision> events;
    /// Memory may become short, so what that would rely on should be tried now.
    bool needs_trials = false;
  };

  /// `self` has this build's id and the user's figure.
  Controller(const Machine& machine, const RegistryEntry& self, const Policy& policy);
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  Step step(Seconds now, const Readings& readings);
  /// When the next quick check and the next sample are due.
  [[nodiscard]] const Pacing& pacing() const { return pacing_; }

  [[nodiscard]] JobTable& jobs() { return jobs_; }
  // These two are those of `JobTable`, with what follows for the processes.
  std::vector<Decision> start_jobs(Seconds now, int allowed);
  void describe(JobId job, JobSpec spec);
  /// Call it when the job's processes have ended, before the table ends the job.
  void forget_processes(JobId job);
  /// What must be known to work before such a job is added.
  [[nodiscard]] Trial trial_needed_for(const JobSpec& spec) const;

  [[nodiscard]] const Budget& budget() const { return budget_; }
  [[nodiscard]] const Load& load() const { return load_; }
  /// What other builds are to be told.
  [[nodiscard]] const RegistryEntry& own_entry() const { return self_; }

 private:
  void update_budget(Seconds now, const Readings& readings);
  void decide(Seconds now, Bytes unseen, bool is_fresh);
  [[nodiscard]] bool has_too_many_files();
  bool waits_for_other_programs(Round& round);
  void hold_build_tools(const Round& round);
  void release_some(Seconds now, Bytes room);
  void count_processes();
  void update_own_entry(Seconds now, Seconds clock_offset);
  [[nodiscard]] Bytes room() const { return budget_.view.budget - budget_.view.promised - load_.resident; }

  Policy policy_;
  int cores_;
  RegistryEntry self_;
  Holdings holdings_;
  Budget budget_;
  Load load_;
  CommitWatch commit_;
  Pacing pacing_;
  Turns turns_;
  JobTable jobs_;
  ProcessTable table_;
  /// The held processes that may go on, in the order of the line.
  std::vector<ProcessId> ready_;
  Seconds releases_at_ = 0;

  std::optional<Seconds> braking_since_;
  /// When nearly all that the jobs held last vanished from a sample.
  std::optional<Seconds> collapsed_at_;
  Bytes in_files_ = 0;
  Bytes least_foreign_ = kUnlimited;
  Seconds patience_left_;
  std::optional<Seconds> waited_until_;
  /// What is left free for the page cache because the kernel has thrashed, and when that last grew.
  Bytes room_for_code_ = 0;
  Seconds thrashing_answered_ = 0;
};

}  // namespace memninja
