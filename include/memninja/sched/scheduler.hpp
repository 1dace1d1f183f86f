#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "memninja/sched/forecaster.hpp"
#include "memninja/sched/ready_queue.hpp"

namespace memninja {

/// Who runs, pauses, yields or retries. A pure state machine: real builds, the simulator and the property tests all
/// drive it with events and carry out its decisions.
class Scheduler {
 public:
  /// Where things stand, for the status line and for other builds.
  struct Outlook {
    int active = 0;
    int paused = 0;
    /// Jobs that have a slot and wait only for memory.
    int waiting = 0;
    Bytes held = 0;
    /// How much more the active jobs are expected to take.
    Bytes growth = 0;
    /// What the first waiting job needs.
    Bytes wanted = 0;
    /// When the oldest job that holds real memory started.
    std::optional<Seconds> oldest_start{};
  };

  Scheduler(int slots, const std::vector<int>& pool_depths) : slots_(slots), queue_(pool_depths) {}

  /// The result is valid until the next call.
  const std::vector<Decision>& step(Seconds now, Event event);

  [[nodiscard]] const Job& job(JobId id) const { return jobs_[id.value]; }
  /// How many jobs could start if memory allowed.
  [[nodiscard]] int startable();
  [[nodiscard]] bool is_waiting_for_memory() const { return waiting_ > 0; }
  [[nodiscard]] Outlook outlook() const;
  /// A rough time to the end of the build. Its cost grows with the number of jobs.
  [[nodiscard]] std::optional<Seconds> time_left() const;

 private:
  void handle(event::Planned& planned);
  void handle(const event::Ready& ready);
  void handle(const event::Dropped& dropped);
  void handle(const event::Ended& ended);
  void handle(const event::Poll& poll);

  void replan_widths();
  void set_priority(Job& job) const;
  void retire(Job& job);

  // Admission.
  void admit(int may_start);
  bool admit_next();
  bool admit_by_curves(Job& first);
  bool admit_into_empty_build(Job& first);
  /// What other builds are to leave free for the job.
  [[nodiscard]] Bytes claim_of(const Job& job) const;
  [[nodiscard]] bool awaits_others(const Job& job) const {
    return memory_.kernel_ceiling < job.awaits && now_ < job.patience_ends;
  }
  void choose_width(Job& job) const;
  bool start(Job& job, Reason reason);
  bool hold(Job& job, Reason reason);

  int slots_;
  std::deque<Job> jobs_;
  std::vector<Job*> active_;
  ReadyQueue queue_;
  Forecaster forecaster_;
  MemoryView memory_;
  std::vector<Decision> decisions_;
  Seconds now_ = 0;
  Seconds last_poll_ = 0;
  std::size_t unfinished_ = 0;
  Bytes least_foreign_ = kUnlimited;
  bool has_widths_to_plan_ = false;
  /// The budget that the widths were planned for; 0 if they are still to be planned.
  Bytes planned_budget_ = 0;
  bool memory_was_short_ = false;
  /// The first job in the queue, while it waits for memory.
  JobId blocked_;
  int waiting_ = 0;
};

}  // namespace memninja
