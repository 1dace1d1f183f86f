// Runs a scan on request, on a thread of its own.

#include "memninja/intercept/scan_thread.hpp"

#include "memninja/base/threads.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

namespace {
constexpr std::chrono::milliseconds kLongestWaitForScan{2};
}  // namespace

Seconds ScanThread::request() {
  const auto start = [this] { thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); }); };
  if (!thread_.joinable() && !try_to_start_thread(start)) {
    scan_();
    return 0;
  }
  std::unique_lock lock(mutex_);
  is_requested_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, kLongestWaitForScan, [this] { return !is_requested_; });
  return cost_;
}

void ScanThread::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return is_requested_; })) {
    lock.unlock();
    const Seconds began = thread_cpu_time();
    scan_();
    lock.lock();
    cost_ = thread_cpu_time() - began;
    is_requested_ = false;
    changed_.notify_all();
  }
}

}  // namespace memninja
