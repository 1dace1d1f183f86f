// The jobs of a build: when each starts, and whether it runs again.

#pragma once

#include <deque>
#include <optional>

#include "memninja/sched/policy.hpp"
#include "memninja/sched/ready_queue.hpp"
#include "memninja/sched/running_job.hpp"

namespace memninja {

class JobTable {
 public:
  /// `memory` and `load` are the controller's, which keeps them up to date.
  JobTable(int slots, const std::vector<int>& pool_depths, const Policy& policy, const MemoryView& memory,
           const Load& load)
      : policy_(policy), memory_(memory), load_(load), slots_(slots), queue_(pool_depths) {}

  /// Ids are handed out in order, from 0.
  JobId add(JobSpec spec);
  void make_ready(JobId id) { queue_.add(queue_entry(id)); }
  /// The job need not run after all.
  void drop(JobId id);
  /// How many jobs could start if memory allowed.
  [[nodiscard]] int startable();
  /// Starts up to `allowed` jobs.
  std::vector<Decision> start_jobs(Seconds now, int allowed);
  /// Says how many jobs and extra processes may run together, if a jobserver or the load makes that fewer than the
  /// slots.
  void set_usable_slots(int count) { usable_slots_ = count; }

  /// Takes over a job that another program has started. For a build tool, `slots` is how many jobs it says that it
  /// runs.
  JobId adopt(Seconds now, bool is_compile, bool is_build_tool, int slots);
  /// Says more of such a job. It counts as widened if it has any `spare_width`.
  void describe(JobId id, JobSpec spec);
  /// Why such a program should start no compile now, if that is so.
  [[nodiscard]] std::optional<Reason> reason_to_hold_build_tools() const;

  /// Returns `kRetry` or `kGiveUp` if the job ended for lack of memory.
  std::optional<Decision> end(Seconds now, JobId id, Outcome outcome);
  /// The jobs that are now known not to fit.
  std::vector<Decision> take_announcements();

  [[nodiscard]] RunningJobs& running() { return running_; }
  [[nodiscard]] const RunningJobs& running() const { return running_; }
  /// Jobs that have a slot and wait only for memory.
  [[nodiscard]] int waiting() const { return waiting_count_; }
  [[nodiscard]] int slots() const { return slots_; }
  [[nodiscard]] int usable_slots() const { return std::min(slots_, usable_slots_); }
  [[nodiscard]] int idle_slots() const { return usable_slots() - taken_slots(); }
  /// What the running jobs may peak at together.
  [[nodiscard]] Bytes expected() const;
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

  /// `reached` is the size of its paged process, or 0 before it has started.
  void announce_if_oversized(JobId id, Bytes reached);
  [[nodiscard]] ReadyQueue::Entry queue_entry(JobId id) const;
  [[nodiscard]] bool parks(const JobSpec& spec) const { return memory_.can_park && spec.can_be_parked; }
  [[nodiscard]] Bytes expected_peak(const JobSpec& spec) const;
  [[nodiscard]] Bytes room_to_start(const JobSpec& spec) const;
  [[nodiscard]] Bytes room_for_new_jobs() const;
  /// Nothing if the job may start.
  [[nodiscard]] std::optional<Reason> reason_to_wait(const Job& job, Bytes room, Seconds now) const;
  /// Whether the build would wait for this job if it ran one process at a time.
  [[nodiscard]] bool is_critical(const JobSpec& spec) const;
  [[nodiscard]] int width_for(const Job& job);
  [[nodiscard]] int taken_slots() const;
  RunningJob& run(Seconds now, JobId id);
  Decision decide_retry(JobId id, const RunningJob& run, Outcome outcome);

  Policy policy_;
  const MemoryView& memory_;
  const Load& load_;
  int slots_;
  int usable_slots_ = INT32_MAX;
  std::deque<Job> jobs_;
  /// Of all jobs that are not done, as far as it is known.
  Seconds work_left_ = 0;
  RunningJobs running_;
  Table<FamilyId, Family> families_;
  ReadyQueue queue_;
  std::vector<Decision> announcements_;
  /// The next job, while it waits for memory, and since when.
  JobId waiting_;
  Seconds waiting_since_ = 0;
  int waiting_count_ = 0;
};

}  // namespace memninja
