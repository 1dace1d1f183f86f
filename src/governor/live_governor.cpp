// A `Governor` on the real system.

#include "memninja/governor/live_governor.hpp"

#include <chrono>

#include "memninja/platform/system.hpp"

namespace memninja {

LiveGovernor::LiveGovernor(int slots, std::vector<int> pool_depths, const std::optional<MemoryCap>& cap,
                           std::function<void(ProcessId, bool)> on_visible_hold)
    : tree_(make_process_tree()),
      control_(make_process_control(std::move(on_visible_hold))),
      memory_(make_system_memory()),
      governor_({*tree_, *control_, *memory_, open_machine_wide_file(BuildRegistry::kFileName), own_process(),
                 is_ancestor, [this] { return read_clock(); }, monotonic_now, thread_cpu_time, runnable_threads},
                {slots, usable_cores(), std::move(pool_depths)}, cap) {}

// While jobs run, it is read many times a second. A long gap is left out before anyone has seen the time after it.
Seconds LiveGovernor::read_clock() {
  const std::scoped_lock lock(clock_mutex_);
  const Seconds gap = monotonic_now() - clock_read_at_;
  if (gap > Policy().standstill) suspended_ += gap;
  return (clock_read_at_ += gap) - suspended_;
}

Seconds LiveGovernor::keep_ticking(const std::function<void()>& after_tick) {
  const auto tick = [this, after_tick] {
    const Seconds pause = governor_.tick();
    after_tick();
    return pause;
  };
  // A job that has only just started shows nothing yet.
  return thread_.keep_running(Policy().shortest_check, tick, ask_for_quick_wakeups) ? Policy().longest_hold : tick();
}

}  // namespace memninja
