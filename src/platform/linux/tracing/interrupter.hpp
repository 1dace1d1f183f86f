// Ends one thread's wait in a system call, on request and at a fixed interval. No descriptor shows a tracee's stop, so
// the tracer cannot wait for stops and for work in one call.

#pragma once

#include <pthread.h>

#include <ctime>
#include <functional>

#include "memninja/base/units.hpp"

namespace memninja {

/// It belongs to the thread that makes it.
class Interrupter {
 public:
  Interrupter();
  Interrupter(const Interrupter&) = delete;
  Interrupter& operator=(const Interrupter&) = delete;
  ~Interrupter();

  [[nodiscard]] bool works() const { return works_; }
  /// Any thread may call it.
  void interrupt() const;
  /// 0 ends the repeating.
  void repeat_every(Seconds interval);
  /// Returns what `call` does, or EINTR. `call` may be abandoned at any point, so it must own and change nothing.
  static int run(const std::function<int()>& call);

 private:
  pthread_t thread_ = ::pthread_self();
  timer_t timer_{};
  bool works_ = false;
  Seconds interval_ = 0;
};

}  // namespace memninja
