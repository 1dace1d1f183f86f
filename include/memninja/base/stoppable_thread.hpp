// A thread that sleeps between rounds of work, and that may fail to start.

#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "memninja/base/threads.hpp"
#include "memninja/base/units.hpp"

namespace memninja {

class StoppableThread {
 public:
  /// Starts it unless it runs. It calls `prepare`, sleeps for `pause`, and then sleeps for as long as each `round`
  /// returns. Returns false if the system has no room for another thread.
  bool keep_running(Seconds pause, const std::function<Seconds()>& round, void (*prepare)() = [] {}) {
    const auto work = [this, pause, round, prepare](const std::stop_token& stop) {
      prepare();
      for (Seconds next = pause; sleep(next, stop);) next = round();
    };
    return thread_.joinable() || try_to_start_thread([&] { thread_ = std::jthread(work); });
  }

  /// Ends its present or next sleep at once.
  void wake() {
    const std::scoped_lock lock(mutex_);
    is_woken_ = true;
    changed_.notify_all();
  }

  /// Returns when it has ended.
  void stop() { thread_ = {}; }

 private:
  bool sleep(Seconds duration, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, std::chrono::duration<Seconds>(duration),
                      [this] { return std::exchange(is_woken_, false); });
    return !stop.stop_requested();
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_woken_ = false;
  std::jthread thread_;
};

}  // namespace memninja
