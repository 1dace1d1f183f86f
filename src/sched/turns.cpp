// A turn goes to the process that has been held longest.

#include "memninja/sched/turns.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace memninja {

ProcessId Turns::update(ProcessTable& table, Seconds now, bool is_excused, const Policy& policy) {
  auto processes = table.processes() | std::views::values;
  const Seconds elapsed = now - std::exchange(updated_at_, now);
  // A turn lasts while its process waits for room, unless one that is more urgent has that.
  const auto owner = table.processes().find(turn_);
  if (owner == table.processes().end() ||
      ((!owner->second.is_held() || !owner->second.should_run()) && (turn_left_ -= elapsed) <= 0))
    turn_ = {};

  if (is_excused || processes.empty()) excused_until_ = now;
  const bool stands_still = now - std::max(table.last_progress(), excused_until_) >= policy.standstill &&
                            policy.follows(MemoryRule::kTurnAtStandstill);
  if (stands_still) last_standstill_ = excused_until_ = now;
  if (std::ranges::none_of(processes, &Process::is_held)) return turn_;

  const bool another_kind_runs = std::ranges::any_of(processes, [](const Process& process) {
    return !process.is_compiler() && !process.is_held() && process.is_worker();
  });
  const Process* next = nullptr;
  for (Process& process : processes) {
    if (stands_still && !process.is_held()) process.demoted = now;
    const Seconds longest = !process.is_compiler() ? policy.turn : another_kind_runs ? policy.longest_hold : now;
    const bool is_due = stands_still || (now - process.held_since > longest && process.reason != Reason::kFiles &&
                                         policy.follows(MemoryRule::kRegularTurns));
    // A build tool would start very many jobs in one turn.
    if (process.is_held() && is_due && !process.usage.is_build_tool &&
        (next == nullptr || process.held_since < next->held_since))
      next = &process;
  }
  if (!turn_ && next != nullptr) {
    turn_ = next->usage.id;
    turn_left_ = policy.turn;
  }
  return turn_;
}

}  // namespace memninja
