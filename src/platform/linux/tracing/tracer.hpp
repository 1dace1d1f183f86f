// The one thread that makes every ptrace request and every wait for a tracee. The kernel takes requests about a thread
// only from the thread that attached it. Holding, parking and paging are its clients: they post work to it.
//
// It never waits for a disk or for one particular process, so a hold takes effect at once whatever else goes on.
//
// Locks are taken in this order: the governor's, one client's, and last this queue's or that of `own_children.hpp`.
// Posted work runs without a lock, and may take a client's. No lock is held over disk I/O, a fork or a wait for posted
// work.

#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "interrupter.hpp"
#include "memninja/base/error.hpp"
#include "traced_process.hpp"

namespace memninja {

constexpr std::string_view kNoRoomForThread = "the system has no room for another thread";

/// Returns why `work` has failed; empty if it has not.
template <class Work>
std::string obstacle_to(Work&& work) {
  try {
    work();
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

/// Starts a thread that leaves the process's signals to the others. Returns false if the system has no room for one.
bool start_helper_thread(std::thread& thread, std::function<void()> work);

class Tracer {
 public:
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  /// Every client must have let go of its processes.
  ~Tracer();

  /// Starts the thread unless it runs, and returns whether it does. The rest is only for a tracer that runs.
  bool start();

  /// The work is done in order. Afterwards, the processes that it has used advance.
  void post(std::function<void()> work);
  /// Posts `work`, waits for it, and returns or throws what it does.
  template <class Work>
  auto call(Work work) {
    const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
    auto result = task->get_future();
    post([task] { (*task)(); });
    return result.get();
  }

  // These are for posted work alone.

  /// Does the work a few milliseconds from now, unless the tracer ends first.
  void post_for_next_tick(std::function<void()> work) { for_next_tick_.push_back(std::move(work)); }
  /// Why nothing can be traced here; empty if it is worth trying.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  /// It is valid until the work returns.
  TracedProcess& process(pid_t id);

 private:
  void run();
  void do_posted_work();
  void tick();
  void advance(pid_t process);
  void wait_for_news();

  int seize(pid_t thread, long options);
  /// The process to which a thread belongs, or 0.
  [[nodiscard]] pid_t owner_of(pid_t thread);
  /// Returns false if no thread has stopped or ended.
  bool take_one_stop();
  void take(pid_t thread, Stop stop);
  void adopt_new_task(pid_t owner, const Tracee& parent);

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<std::function<void()>> queue_;
  std::atomic<bool> is_queue_filled_ = false;
  /// It is set once the thread can be interrupted.
  Interrupter* interrupter_ = nullptr;
  std::thread thread_;

  // These belong to `thread_`.
  std::string obstacle_;
  std::map<pid_t, TracedProcess> processes_;
  std::vector<pid_t> used_;
  /// A new thread may stop before its parent has reported it.
  std::map<pid_t, Stop> early_stops_;
  std::vector<std::function<void()>> for_next_tick_;
  Seconds next_tick_ = 0;
  std::optional<Seconds> closing_since_;
};

}  // namespace memninja
