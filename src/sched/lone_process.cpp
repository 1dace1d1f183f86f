// The part of `ProcessLine` that looks after a process that does not fit even alone: it pages it, or gives it up.

#include "memninja/sched/process_line.hpp"

namespace memninja {

bool ProcessLine::page_what_does_not_fit(bool first_is_alone) {
  const MemoryView& memory = conditions_.memory;
  const Bytes room = room_for_lone_process();
  Process* largest = nullptr;
  for (Process* process : line_) {
    const ProcessUsage& usage = process->usage;
    if (usage.is_paged) watch_paged_process(*process);
    const bool begins =
        process == first_ && first_is_alone && !process->held_since && !memory.can_swap && in_use() > room;
    if ((usage.is_paged || begins) && usage.can_page &&
        (largest == nullptr || usage.resident > largest->usage.resident))
      largest = process;
  }
  if (largest == nullptr) return false;

  const Bytes excess = in_use() - room;
  if (excess > 0 && !largest->usage.is_moving)
    emit(Action::kPage, Reason::kTooBig, *largest,
         excess + std::max(scaled(room, policy_.paging_step), policy_.small_process));
  return true;
}

bool ProcessLine::first_awaits_paging() const {
  const bool needs_room =
      in_use() > room_for_lone_process() && now_ - braking_since_.value_or(now_) < policy_.standstill;
  return std::ranges::any_of(line_, [&](const Process* process) {
    const ProcessUsage& usage = process->usage;
    if (process == first_) return usage.is_paging_out && !usage.is_paged;
    return usage.is_paging_out ||
           (needs_room && usage.is_paged && usage.can_page && usage.resident > first_->usage.resident);
  });
}

void ProcessLine::watch_paged_process(const Process& process) {
  // What would have fitted without the disk is never ended for the disk's sake.
  const bool needs_disk =
      in_use() > room_for_lone_process() && summary_.resident + process.usage.paged > conditions_.memory.fatal;
  if (process.usage.size() > scaled(conditions_.memory.limit, policy_.runaway)) {
    give_up(process, Reason::kRunaway);
  } else if (process.usage.has_filled_disk && needs_disk) {
    give_up(process, Reason::kDiskFull);
  } else if (&process == first_ && !process.held_since && now_ - process.last_progress > policy_.longest_paging_stall) {
    give_up(process, Reason::kStalled);
  }
}

// Where it cannot be paged, the kernel decides whether the first in line fits. These are the two exceptions.
void ProcessLine::watch_lone_process() {
  const MemoryView& memory = conditions_.memory;
  const Bytes last_safe_margin =
      std::min(memory.limit / 200, 128 * kMiB) + 2 * kMiB + std::min(memory.unseen, memory.limit / 50);
  const bool would_kill_everything =
      memory.kills_everything && !memory.can_swap && summary_.resident + last_safe_margin > memory.fatal;
  const bool is_stuck = first_->job->may_be_ended && !memory.can_swap &&
                        std::min(memory.thrashed_for, now_ - first_->last_progress) > policy_.longest_thrashing;
  if (would_kill_everything || is_stuck) give_up(*first_, Reason::kTooBig);
}

void ProcessLine::give_up(const Process& process, Reason reason) {
  if (std::exchange(process.job->is_ending, true)) return;
  // Without parking, the job's other processes or other builds may have had the memory.
  if (reason != Reason::kTooBig || (conditions_.memory.can_park && !process.job->had_company))
    process.job->hopeless = reason;
  emit(Action::kEnd, reason, process, process.usage.size());
}

}  // namespace memninja
