// Keeps a set of jobs within the memory that there is: it reads the machine, asks the controller, and acts. It starts
// no process and knows nothing of ninja, so `memninja`, `memninja-run` and the simulator all use it.
//
// `tick` must be called on time even while the caller is held up by a slow disk or terminal. So every method may be
// called from any thread, and none of them waits for I/O while it has the lock.

#pragma once

#include <functional>
#include <mutex>

#include "memninja/base/build_options.hpp"
#include "memninja/governor/build_registry.hpp"
#include "memninja/governor/tree_sampler.hpp"
#include "memninja/platform/system_memory.hpp"
#include "memninja/sched/controller.hpp"

namespace memninja {

class Governor {
 public:
  /// All that it knows of the system.
  struct Platform {
    ProcessTree& tree;
    ProcessControl& control;
    SystemMemory& memory;
    /// The file of the `BuildRegistry`; may be null.
    std::unique_ptr<SharedFile> registry{};
    ProcessId self{};
    std::function<bool(ProcessId)> is_ancestor{};
    /// The build's own clock, the one that all builds share, and the processor time of the calling thread.
    std::function<Seconds()> clock{};
    std::function<Seconds()> shared_clock{};
    std::function<Seconds()> cpu_clock{};
    std::function<int()> runnable_threads{};
  };

  /// A decision that has been carried out, or that the caller is to carry out.
  struct Event {
    Seconds time;
    Decision decision;
    /// The program of the decision's process.
    std::string program;
  };
  struct MemorySample {
    Seconds time = 0;
    Bytes used = 0;
    Bytes budget = 0;
    Bytes limit = 0;
  };
  struct News {
    std::vector<Event> events{};
    std::vector<MemorySample> samples{};
    std::vector<Finding> findings{};
    /// The caller is to `describe` each job that was found, and to `finish` and `end` each of those that is over.
    std::vector<FoundJob> found_jobs{};
    std::vector<JobId> ended_jobs{};
  };

  struct JobState {
    JobId job;
    Seconds age = 0;
    Bytes size = 0;
    /// `running`, `held`, `parked` or `from disk`.
    std::string_view state{};
  };
  struct Status {
    Load load{};
    Budget budget{};
    /// Jobs that have a slot and wait only for memory.
    int waiting_jobs = 0;
  };

  /// Without a `cap` of its own, a nested build shares that of the build above it.
  Governor(Platform platform, const Controller::Machine& machine, const std::optional<MemoryCap>& cap,
           const Policy& policy = {});

  /// Looks at memory if that is due, and returns how long it is until the next look.
  Seconds tick();
  [[nodiscard]] Seconds now() const { return platform_.clock(); }

  /// Calls `use` with the table of jobs, under the lock.
  template <class Use>
  auto with_jobs(Use&& use) {
    const std::scoped_lock lock(mutex_);
    return std::invoke(use, controller_.jobs());
  }
  JobId add(JobSpec spec);
  /// The caller must follow each decision with `started`, or with `end` if it could not start the job.
  std::vector<Decision> start_jobs(int allowed);
  void started(const Decision& start, JobRoot root);
  /// From now on, the jobs are those that other programs start below `process`.
  void watch_below(ProcessId process);
  void describe(JobId job, JobSpec spec);

  /// Call it when the job's processes have ended, and then `end`.
  JobMeasurement finish(JobId job, bool may_have_failed = false);
  std::optional<Decision> end(JobId job, Outcome outcome);
  /// The build is given up, so held compilers need not be brought back.
  void give_up();

  /// Whether a job has been found that is still to be described.
  bool has_found_jobs();
  News take_news();
  Status status();
  /// The oldest first.
  std::vector<JobState> running_jobs();

 private:
  [[nodiscard]] RegistryEntry first_entry(const std::optional<MemoryCap>& cap) const;
  void step(std::optional<Controller::Sample> sample = {});
  void sample();
  void note(const Decision& decision);
  void count_kills_before(JobId job);
  /// It lets go of the lock while it waits for the trials on which the job's start depends.
  void await_trials(const JobSpec& spec, std::unique_lock<std::mutex>& lock);

  Platform platform_;
  Policy policy_;
  std::mutex mutex_;
  BuildRegistry registry_;
  std::vector<RegistryEntry> other_builds_;
  Controller controller_;
  TreeSampler sampler_;
  News news_;
  bool has_swap_ = false;
  Trial awaited_ = Trial::kNone;

  long long kills_ = 0;
  Seconds kills_read_at_ = -1;
  std::map<JobId, long long> kills_at_start_;
};

}  // namespace memninja
