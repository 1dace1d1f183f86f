// Decides when jobs start and whether they run again, and has `ProcessLine` decide about their processes. It has no
// clock, thread or I/O, so real builds, the simulator and the tests all drive this same code.

#pragma once

#include <deque>
#include <optional>

#include "memninja/sched/process_line.hpp"
#include "memninja/sched/ready_queue.hpp"

namespace memninja {

class Scheduler {
 public:
  struct Machine {
    /// The most jobs at once.
    int slots = 1;
    /// How many processes can run at full speed, if that is more than `slots`.
    int cores = 1;
    std::vector<int> pool_depths{};
  };

  /// Where things stand, for the status line and for other builds.
  struct Status {
    ProcessLine::Summary processes{};
    int running_jobs = 0;
    /// Jobs that have a slot and wait only for memory.
    int waiting_jobs = 0;
    /// What the running jobs may peak at together.
    Bytes expected = 0;
    /// When the oldest job that holds real memory started.
    std::optional<Seconds> oldest_start{};
  };

  explicit Scheduler(const Machine& machine, const Policy& policy = {})
      : policy_(policy),
        slots_(machine.slots),
        cores_(std::max(machine.cores, machine.slots)),
        queue_(machine.pool_depths),
        line_(policy) {}

  /// Ids are handed out in order, from 0.
  JobId add(JobSpec spec);
  void make_ready(JobId id);
  /// The job need not run after all.
  void drop(JobId id);
  /// How many jobs could start if memory allowed.
  [[nodiscard]] int startable();
  /// Starts up to `allowed` jobs, going by the last `poll`.
  std::vector<Decision> start_jobs(Seconds now, int allowed);
  /// Takes over a job that another program has started, and widened if it has any `spare_width`.
  /// `slots` is how many jobs that program runs at once, or 0 if it does not say.
  void adopt(Seconds now, JobId id, int slots);
  /// Returns `kRetry` or `kGiveUp` if the job ended for lack of memory.
  std::optional<Decision> end(JobId id, Outcome outcome);

  /// Takes in all processes of the running jobs, and returns what is to be done to them.
  std::vector<Decision> poll(Seconds now, const MemoryView& memory, std::span<const ProcessUsage> processes);
  /// Says how many jobs and extra processes may run together, if a jobserver or the load makes that fewer than `slots`.
  void set_usable_slots(int count) { usable_slots_ = count; }

  [[nodiscard]] Status status() const;
  [[nodiscard]] const RunningJobs& running_jobs() const { return running_; }
  [[nodiscard]] int runs_of(JobId id) const { return jobs_[id.value].runs; }
  /// A rough time to the end of the build. Its cost grows with the number of jobs.
  [[nodiscard]] std::optional<Seconds> time_left(Seconds now) const;

 private:
  struct Job {
    JobSpec spec;
    bool is_done = false;
    int runs = 0;
    /// Its next run has the build to itself, or at least runs one process at a time.
    bool is_alone = false;
    bool is_serial = false;
    /// One of its processes is known to need more than there is.
    bool is_oversized = false;
  };
  /// The jobs of one family that have succeeded in this build.
  struct Family {
    int count = 0;
    Seconds duration = 0;
    Bytes peaks = 0;
  };

  /// What a process can have once this build's other jobs and other builds have made way.
  [[nodiscard]] Bytes room_for_any_job() const;
  /// `reached` is the size of its paged process, or 0 before it has started.
  void announce(JobId id, Bytes reached);
  [[nodiscard]] ReadyQueue::Entry queue_entry(JobId id) const;
  [[nodiscard]] bool parks(const JobSpec& spec) const { return memory_.can_park && spec.can_be_parked; }
  [[nodiscard]] Bytes expected_peak(const JobSpec& spec) const;
  [[nodiscard]] Bytes room_to_start(const JobSpec& spec) const;
  /// Nothing if the job may start.
  [[nodiscard]] std::optional<Reason> reason_to_wait(const Job& job, Bytes room, Seconds now) const;
  [[nodiscard]] int width_for(const Job& job);
  [[nodiscard]] int taken_slots() const;
  RunningJob& run(Seconds now, JobId id);
  Decision decide_retry(JobId id, const RunningJob& run, Outcome outcome);

  Policy policy_;
  int slots_;
  int cores_;
  int usable_slots_ = INT32_MAX;
  std::deque<Job> jobs_;
  RunningJobs running_;
  Table<FamilyId, Family> families_;
  ReadyQueue queue_;
  ProcessLine line_;
  MemoryView memory_;
  std::vector<Decision> announcements_;
  Seconds now_ = 0;
  /// The next job, while it waits for memory, and since when.
  JobId waiting_;
  Seconds waiting_since_ = 0;
  int waiting_count_ = 0;
};

}  // namespace memninja
