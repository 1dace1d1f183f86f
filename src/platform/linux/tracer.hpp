// Holds processes with ptrace, which their parents cannot see. The kernel takes requests about a traced thread only
// from the thread that attached to it, so one thread of ours makes them all, in the order that they are posted.

#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "memninja/base/units.hpp"

namespace memninja {

/// Whether neither Yama nor a seccomp filter forbids tracing descendants.
bool is_tracing_allowed();

/// What waitid reports for a stopped thread: the signal, and above it the ptrace event. Nothing if it runs, and
/// `kThreadGone` if it has ended. Any thread may ask.
std::optional<int> stop_code_of(pid_t thread);
constexpr int kThreadGone = -1;
/// Waits until `stop_code_of` has an answer. Returns `kThreadGone` too if `patience` runs out.
int wait_for_stop(pid_t thread, Seconds patience);
/// Takes the status of a traced thread that has ended, for which its parent would otherwise wait for ever. Returns
/// whether the thread is gone.
bool reap(pid_t process, pid_t thread);

class Tracer {
 public:
  /// Throws if no thread can be started.
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  void post(std::function<void()> work);
  /// Posts `work` and waits for it.
  void call(const std::function<void()>& work);

  // These are for posted work alone.

  /// Attaches to the threads of `process` that are not attached yet, and has them stop soon. Returns false if one
  /// refuses.
  bool seize(pid_t process);
  [[nodiscard]] std::vector<pid_t> threads_of(pid_t process) const;
  /// Lets each thread go on, as soon as it has come to its stop.
  void release(pid_t process);

 private:
  struct Traced {
    std::vector<pid_t> threads;
    bool is_released = false;
  };

  void run();
  /// Detaches from released threads, and reaps those that have died, whose parents would otherwise wait for ever.
  void tidy(bool released_only);

  std::map<pid_t, Traced> traced_;
  std::size_t released_ = 0;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<std::function<void()>> queue_;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace memninja
