#include "memninja/governor/memory_watchdog.hpp"

#include <optional>
#include <system_error>
#include <utility>

#include "memninja/base/diagnostics.hpp"
#include "memninja/governor/sample_timer.hpp"
#include "memninja/platform/subprocesses.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/platform/system_memory.hpp"

namespace memninja {

namespace {
/// The supervisor's ordinary chores take less than this.
constexpr Seconds kOverdue = 0.01;
}  // namespace

void MemoryWatchdog::watch(JobId job, int process_group) {
  if (process_group <= 0) return;
  const std::scoped_lock lock(mutex_);
  groups_[job] = process_group;
  if (thread_.joinable()) return;
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  } catch (const std::system_error& error) {
    diagnose("no thread to watch memory yet: {}", error.what());
  }
}

void MemoryWatchdog::forget(JobId job) {
  const std::scoped_lock lock(mutex_);
  groups_.erase(job);
}

void MemoryWatchdog::forget_all() {
  const std::scoped_lock lock(mutex_);
  groups_.clear();
}

void MemoryWatchdog::hand_over(const Handover& handover) {
  const std::scoped_lock lock(mutex_);
  handover_ = handover;
}

bool MemoryWatchdog::take_alarm() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(alarm_, false);
}

bool MemoryWatchdog::is_needed() const { return !groups_.empty() && monotonic_now() > handover_.due + kOverdue; }

void MemoryWatchdog::run(const std::stop_token& stop) {
  ask_for_quick_wakeups();
  std::optional<SystemMemory> gauge;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Seconds nap = std::max(time_to_take(handover_.room / 2, static_cast<int>(groups_.size())), kOverdue / 2);
    dismissal_.wait_for(lock, stop, std::chrono::duration<Seconds>(nap), [] { return false; });
    if (!is_needed()) continue;

    lock.unlock();
    if (!gauge) gauge.emplace();
    const Bytes free = gauge->read(monotonic_now()).tightest().free();
    lock.lock();
    if (!is_needed() || handover_.free - free < std::max(handover_.room / 4, kMiB)) continue;
    for (const auto& [job, group] : groups_) stop_process_group(group);
    alarm_ = true;
  }
}

}  // namespace memninja
