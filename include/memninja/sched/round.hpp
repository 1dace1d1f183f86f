// One decision about all processes, in four steps: line up, choose who runs, make room, and apply the brake.
//
// The invariant: the first in line always runs, and a held process gets a turn when the others make no progress. The
// first stops only while room is being made for it, and while it is another build's or another program's turn.

#pragma once

#include "memninja/sched/process_table.hpp"

namespace memninja {

struct Round {
  const Policy& policy;
  ProcessTable& table;
  Load& load;
  Seconds now = 0;
  MemoryView memory{};
  /// What the processes may grow before anything can stop them. It may hold processes, but never parks or ends one.
  Bytes unseen = 0;
  /// Otherwise the kernel's total is newer than the sizes of the processes, so it is not known which has grown.
  bool is_fresh = false;
  ProcessId turn{};
  /// The running jobs' temporary files take so much memory that the oldest job is to finish first.
  bool has_too_many_files = false;

  /// The members of a group stand together.
  std::vector<Process*> line{};
  /// The best large member of the first group. Null if it is not this build's turn.
  Process* first = nullptr;

  [[nodiscard]] Bytes in_use() const { return table.resident() + unseen; }
  [[nodiscard]] bool is_first(const Process& process) const {
    return first != nullptr && process.group() == first->group();
  }
  /// Whether its memory is taken back by parking it, and not by ending its job.
  [[nodiscard]] bool parks(const Process& process) const { return memory.can_park && !process.usage.refuses_parking; }
  [[nodiscard]] bool can_reclaim(const Process& process) const {
    return process.can_yield() &&
           (parks(process) ? process.usage.can_park && process.is_large : process.job->may_be_ended);
  }
};

/// Sets `line` and `first`.
void line_up(Round& round);

/// What may run at once, apart from memory.
struct Capacity {
  int cores = 1;
  int slots = 1;
  /// The slots that jobs and the extra processes of widened ones share, and those of them that no job has.
  int job_slots = 1;
  int idle_slots = 0;
};
/// Sets the `reason` of each process: going down the line, it runs if it fits beside those before it.
void choose_who_runs(Round& round, const Capacity& capacity);

/// Parks, ends and pages what those that should run need the memory of. Returns whether more room is on its way.
bool make_room(Round& round, bool awaits_other_build);
/// Ends a job for which nothing more can be done. `is_alone` says that the first in line passes the brake.
void give_up_if_hopeless(Round& round, bool is_alone);

/// Stops what should not run or has no room to, and restores the rest. Returns those that are ready to go on.
std::vector<ProcessId> apply_brake(Round& round, bool first_may_pass, Seconds braking_for);

}  // namespace memninja
