// Stops every process that has no room to grow yet, however well it fits in the end.

#include <algorithm>

#include "memninja/sched/round.hpp"

namespace memninja {

namespace {

bool passes_brake(const Round& round, const Process& process, bool first_may_pass, Seconds braking_for) {
  if (!process.can_yield() || !round.policy.follows(MemoryRule::kBrake)) return true;
  // The first in line needs the small processes of its job, such as its driver.
  const bool is_with_first =
      round.is_first(process) || (round.first != nullptr && process.job == round.first->job && !process.is_large);
  if (first_may_pass && is_with_first) return true;
  // A small process that does nothing may be about to end, which frees the kernel's memory for it.
  const bool is_idle = std::min(braking_for, round.now - process.last_progress) > round.policy.standstill;
  return !process.is_large && (process.usage.id == round.turn || (is_idle && !process.usage.has_children));
}

}  // namespace

std::vector<ProcessId> apply_brake(Round& round, bool first_may_pass, Seconds braking_for) {
  std::vector<ProcessId> ready;
  Bytes room = round.memory.brake - round.in_use();
  for (Process* process : round.line) {
    using enum ProcessState;
    if (process->state == kEnding) continue;
    // A large one that goes on gets some room to grow into.
    const Bytes parked = process->usage.parked;
    const Bytes needed =
        parked +
        (process->is_held() && process->is_large && !round.is_first(*process) ? 2 * round.policy.small_process : 0);
    if (!process->should_run() && process->can_yield()) {
      if (process->state != kParking) round.table.transition(*process, kHeld);
    } else if (room < needed && !passes_brake(round, *process, first_may_pass, braking_for)) {
      round.table.transition(*process, kHeld);
    } else {
      room -= std::min(needed, std::max<Bytes>(room, 0));
      if (process->is_held() && (process->state == kParking || !process->is_whole()))
        round.table.transition(*process, kRestoring);
      if (process->is_held() && process->is_whole()) ready.push_back(process->usage.id);
    }
  }
  return ready;
}

}  // namespace memninja
