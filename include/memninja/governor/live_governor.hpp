// A `Governor` on the real system, with the thread that makes it tick.

#pragma once

#include "memninja/base/stoppable_thread.hpp"
#include "memninja/governor/governor.hpp"

namespace memninja {

class LiveGovernor {
 public:
  /// For `on_visible_hold`, see `make_process_control`.
  LiveGovernor(int slots, std::vector<int> pool_depths, const std::optional<MemoryCap>& cap,
               std::function<void(ProcessId, bool)> on_visible_hold);

  Governor* operator->() { return &governor_; }
  Governor& operator*() { return governor_; }
  [[nodiscard]] bool can_park() { return control_->abilities(Trial::kInMemory).can_park(); }

  /// Starts the thread unless it runs. If the system has no room for one, it ticks once itself instead. Returns how
  /// soon it must be called again. `after_tick` runs on that thread, and must not wait.
  Seconds keep_ticking(const std::function<void()>& after_tick = [] {});
  void stop_ticking() { thread_.stop(); }

 private:
  /// It stands still while this process is suspended, and never runs backwards.
  Seconds read_clock();

  std::mutex clock_mutex_;
  Seconds clock_read_at_ = monotonic_now();
  Seconds suspended_ = 0;
  std::unique_ptr<ProcessTree> tree_;
  std::unique_ptr<ProcessControl> control_;
  std::unique_ptr<SystemMemory> memory_;
  Governor governor_;
  StoppableThread thread_;
};

}  // namespace memninja
