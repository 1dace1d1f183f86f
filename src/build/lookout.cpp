#include "memninja/build/lookout.hpp"

#include <optional>
#include <system_error>
#include <utility>

#include "memninja/base/diagnostics.hpp"
#include "memninja/build/pacer.hpp"
#include "memninja/os/memory_gauge.hpp"
#include "memninja/os/processes.hpp"
#include "memninja/os/system.hpp"

namespace memninja {

namespace {
/// The supervisor's ordinary chores take less than this.
constexpr Seconds kOverdue = 0.01;
}  // namespace

void Lookout::watch(JobId job, int process_group) {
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

void Lookout::forget(JobId job) {
  const std::scoped_lock lock(mutex_);
  groups_.erase(job);
}

void Lookout::forget_all() {
  const std::scoped_lock lock(mutex_);
  groups_.clear();
}

void Lookout::hand_over(const Handover& handover) {
  const std::scoped_lock lock(mutex_);
  handover_ = handover;
}

bool Lookout::take_alarm() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(alarm_, false);
}

bool Lookout::is_needed() const { return !groups_.empty() && monotonic_now() > handover_.due + kOverdue; }

void Lookout::run(const std::stop_token& stop) {
  ask_for_quick_wakeups();
  std::optional<MemoryGauge> gauge;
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
