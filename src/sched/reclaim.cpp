// The three ways to get memory back, from the cheapest to the dearest: parking, ending a job, and paging.

#include <algorithm>
#include <ranges>

#include "memninja/sched/round.hpp"

namespace memninja {

namespace {

/// The brake under the kernel's limit alone. A lone process may pass the user's figure.
Bytes room_for_lone_process(const Round& round) {
  return round.memory.ceiling - round.policy.headroom_under(round.memory.limit);
}

/// Both return how much more memory they have sent on its way out.
Bytes park_from_the_back(Round& round, Bytes excess) {
  Bytes leaving = 0;
  for (Process* process : round.line | std::views::reverse) {
    if (leaving >= excess || !round.policy.follows(MemoryRule::kPark)) break;
    const Bytes goal = std::max(process->parking_goal, process->usage.parked);
    // Parking a little more than is needed keeps it ahead of the growth.
    const Bytes more =
        std::min(excess - leaving + round.policy.lead_under(round.memory.limit) / 2, process->usage.size() - goal);
    if (process->should_run() || !round.parks(*process) || !round.can_reclaim(*process) || more <= 0) continue;
    if (!process->is_held()) round.table.transition(*process, ProcessState::kHeld);
    round.table.transition(*process, ProcessState::kParking, goal + more);
    leaving += more;
  }
  return leaving;
}

Bytes end_jobs_from_the_back(Round& round, Bytes excess) {
  Bytes leaving = 0;
  for (const Process* process : round.line | std::views::reverse) {
    if (leaving >= excess || !round.policy.follows(MemoryRule::kEnd)) break;
    const RunningJob& job = *process->job;
    // The first in line's own job is ended only to run it again one process at a time.
    const bool is_own = round.first != nullptr && &job == round.first->job;
    if (process->should_run() || round.parks(*process) || !round.can_reclaim(*process) ||
        (is_own && (job.is_serial || round.table.resident() > 2 * job.size)))
      continue;
    leaving += job.size - job.parked;
    round.table.end_job_of(*process, is_own ? Reason::kAlone : Reason::kNoRoom, job.size);
  }
  return leaving;
}

/// Only the first in line begins to be paged.
Process* process_to_page(const Round& round, bool may_begin) {
  Process* largest = nullptr;
  for (Process* process : round.line) {
    const ProcessUsage& usage = process->usage;
    const bool is_choice = usage.is_paged || (may_begin && round.is_first(*process) && process->is_whole());
    if (is_choice && usage.can_page && process->state != ProcessState::kEnding &&
        usage.resident > round.policy.small_process && (largest == nullptr || usage.resident > largest->usage.resident))
      largest = process;
  }
  return round.policy.follows(MemoryRule::kPage) ? largest : nullptr;
}

void give_up(Round& round, const Process& process, Reason reason) {
  if (process.job->is_ending) return;
  // Without parking, the job's other processes or other builds may have had the memory.
  if (reason != Reason::kTooBig || (round.memory.can_park && !process.job->had_company)) process.job->hopeless = reason;
  round.table.end_job_of(process, reason, process.usage.size());
}

}  // namespace

bool make_room(Round& round, bool awaits_other_build) {
  const MemoryView& memory = round.memory;
  Bytes needed = round.table.resident();
  Bytes leaving = 0;
  Bytes reclaimable = 0;
  bool is_paging_for_first = false;
  for (const Process* process : round.line) {
    const ProcessUsage& usage = process->usage;
    if (process->state == ProcessState::kEnding) {
      leaving += usage.resident;
    } else if (process->should_run()) {
      needed += usage.parked;
    } else if (usage.can_park) {
      leaving += std::clamp<Bytes>(process->parking_goal - usage.parked, 0, usage.resident);
    }
    if (!round.is_first(*process) && round.parks(*process) && round.can_reclaim(*process))
      reclaimable += usage.resident + (process->should_run() ? usage.parked : 0);
    is_paging_for_first = is_paging_for_first || (usage.is_paging_out && (process != round.first || !usage.is_paged));
  }
  leaving += park_from_the_back(round, needed - leaving - memory.budget);
  leaving += end_jobs_from_the_back(round, needed - leaving - memory.brake);

  const Bytes room = room_for_lone_process(round);
  const Bytes excess = needed + round.unseen - leaving - room;
  const Process* paged =
      excess > 0 ? process_to_page(round, leaving == 0 && !awaits_other_build && !memory.can_swap) : nullptr;
  // Paging cannot be undone, so it begins only when a sample shows that parking all others would not be enough.
  const bool may_begin = paged != nullptr && round.is_fresh && !paged->usage.is_moving && excess > reclaimable;
  if (paged != nullptr && (paged->usage.is_paged || may_begin))
    round.table.order(Action::kPage, Reason::kTooBig, *paged,
                      excess + std::max(scaled(room, round.policy.headroom), round.policy.small_process));
  // A paged process stands still for each move by itself, and goes on sooner than it would after a hold.
  return leaving > 0 || is_paging_for_first || (paged != nullptr && (paged != round.first || !paged->usage.is_paged));
}

void give_up_if_hopeless(Round& round, bool is_alone) {
  const Policy& policy = round.policy;
  const MemoryView& memory = round.memory;
  for (const Process* process : round.line) {
    const ProcessUsage& usage = process->usage;
    if (!usage.is_paged || !policy.follows(MemoryRule::kGiveUpPaging)) continue;
    // What would have fitted without the disk is never ended for the disk's sake.
    const bool needs_disk =
        round.in_use() > room_for_lone_process(round) && round.table.resident() + usage.paged > memory.fatal;
    if (usage.size() > scaled(memory.limit, policy.runaway)) give_up(round, *process, Reason::kRunaway);
    if (usage.has_filled_disk && needs_disk) give_up(round, *process, Reason::kDiskFull);
    if (process == round.first && !process->is_held() &&
        round.now - process->last_progress > policy.longest_paging_stall)
      give_up(round, *process, Reason::kStalled);
  }
  // Where it cannot be paged, the kernel decides whether the first in line fits. These are the two exceptions.
  if (!is_alone || memory.can_swap || (round.first->usage.is_paged && round.first->usage.can_page)) return;
  const Bytes headroom = policy.headroom_under(memory.limit);
  const Bytes last_safe_margin = scaled(headroom, policy.tolerance) + std::min(round.unseen, headroom / 4);
  const bool would_kill_everything =
      memory.kills_everything && round.table.resident() + last_safe_margin > memory.fatal;
  const bool is_stuck =
      round.first->job->may_be_ended &&
      std::min(memory.thrashed_for, round.now - round.first->last_progress) > policy.longest_thrashing;
  if ((would_kill_everything && policy.follows(MemoryRule::kAvoidGroupKill)) ||
      (is_stuck && policy.follows(MemoryRule::kGiveUpThrashing)))
    give_up(round, *round.first, Reason::kTooBig);
}

}  // namespace memninja
