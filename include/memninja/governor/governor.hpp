// Keeps a set of jobs within the memory that there is: it measures their processes, asks the scheduler, and carries out
// what that decides. It starts no process and knows nothing of ninja, so `memninja` and `memninja-run` both use it.
//
// `tick` must be called on time even while the caller is held up by a slow disk or terminal. So every method may be
// called from any thread, and none of them waits for I/O while it has the lock.

#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "memninja/base/build_options.hpp"
#include "memninja/governor/page_file.hpp"
#include "memninja/governor/release_queue.hpp"
#include "memninja/governor/sample_timer.hpp"
#include "memninja/governor/tree_sampler.hpp"
#include "memninja/sched/scheduler.hpp"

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
    /// The clock that all builds share, and the processor time of the calling thread.
    std::function<Seconds()> clock{};
    std::function<Seconds()> cpu_clock{};
    std::function<int()> runnable_threads{};
    int cores = 1;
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

  struct JobState {
    JobId job;
    Seconds age = 0;
    Bytes size = 0;
    /// `running`, `held`, `parked` or `from disk`.
    std::string_view state{};
  };
  struct News {
    std::vector<Event> events{};
    std::vector<MemorySample> samples{};
    std::vector<Finding> findings{};
  };
  struct Status {
    Scheduler::Status jobs{};
    Budget budget{};
  };

  /// Without a `cap` of its own, a nested build shares that of the build above it.
  Governor(Platform platform, Scheduler::Machine machine, const std::optional<MemoryCap>& cap);

  /// Looks at memory if that is due, and returns how long it is until the next look.
  /// `before_sample` may adopt and finish jobs. It returns the processor time that other threads spend on that.
  Seconds tick(const std::function<Seconds()>& before_sample = {});
  /// It stands still while this process is suspended.
  [[nodiscard]] Seconds now() const { return platform_.clock() - suspended_; }

  // These are the scheduler's own; see there.
  JobId add(JobSpec spec);
  void make_ready(JobId job);
  void drop(JobId job);
  int startable();
  void set_usable_slots(int count);
  /// The caller must follow each `kStart` with `started`, or with `end` if it could not start the job.
  std::vector<Decision> start_jobs(int allowed);
  void started(const Decision& start, JobRoot root);
  /// Takes over a job that another program has started.
  JobId adopt(JobSpec spec, JobRoot root, int slots);

  /// Whether the kernel has killed anything for memory since the job started.
  bool saw_kernel_kill(JobId job);
  /// Call it when the job's processes have ended, and then `end`. After a failure it also brings the budget up to date.
  JobMeasurement finish(JobId job, bool has_failed = false);
  std::optional<Decision> end(JobId job, Outcome outcome);
  /// The build is given up, so held compilers need not be brought back.
  void give_up();

  News take_news();
  Status status();
  /// The oldest first.
  std::vector<JobState> running_jobs();
  std::optional<Seconds> time_left();
  std::vector<ProcessId> other_builds();

 private:
  /// Sets off the brake if that is needed. Returns whether a sample is due.
  bool check();
  void sample(Seconds began_cpu);
  /// `unseen` is nothing if the processes have just been measured.
  void decide(const MemoryReading& reading, std::optional<Bytes> unseen);
  void carry_out(std::vector<Decision> decisions);
  void release(const Decision& decision);
  void publish();
  [[nodiscard]] bool parks() const { return abilities_.can_park() && !page_file_.is_commit_short(); }
  void measure_parking_speed(const std::vector<ProcessUsage>& usage);
  void note(const Decision& decision);
  /// The brake goes by the last sample, so a process that it took for small may have grown since.
  void note_holds_of_grown_processes(const std::vector<ProcessUsage>& usage);
  void watch(JobId job, JobRoot root, bool is_widened);

  Platform platform_;
  std::mutex mutex_;
  Policy policy_;
  Scheduler scheduler_;
  TreeSampler sampler_;
  SampleTimer timer_;
  ReleaseQueue releases_;
  BuildRegistry registry_;
  RegistryEntry own_entry_;
  std::vector<RegistryEntry> other_builds_;
  Budget budget_;
  News news_;
  /// These are no news while their processes stay small.
  std::map<ProcessId, Decision> small_holds_;

  std::atomic<Seconds> suspended_ = 0;
  Seconds ticked_at_;
  /// When nearly all that the jobs held last vanished from a sample.
  Seconds collapsed_at_ = -1e9;
  /// What the processes may still take before the brake, by the last check.
  Bytes room_until_brake_ = 0;
  /// How many processes the last decision knew of.
  std::size_t decided_for_ = 0;
  /// Finding out takes time, so nothing is tried until it matters.
  Abilities abilities_;
  PageFileWatch page_file_;
  bool has_swap_ = false;
  std::set<JobId> widened_;

  double parking_speed_ = MemoryView().parking_speed;
  Bytes parked_before_ = 0;
  std::optional<Seconds> moving_since_;

  long long kills_ = 0;
  Seconds kills_read_at_ = -1;
  std::map<JobId, long long> kills_at_start_;
};

}  // namespace memninja
