// Finds out since when a thread has slept in a system call. The kernel keeps no record of a timeout that a stop ends,
// but its scheduler shows when the thread last ran.

#pragma once

#include <sys/types.h>

#include <optional>

#include "memninja/base/units.hpp"

namespace memninja {

/// All methods are for the tracer's thread.
class SleepTime {
 public:
  /// Nothing unless the thread sleeps in a call that would lose its timeout. It may wait for an exec, so no thread of
  /// the process may be attached yet.
  static std::optional<SleepTime> of(pid_t thread);

  /// Call it just before interrupting the thread. Returns whether that still sleeps in the same call.
  bool confirm();
  /// For the thread's first stop. It is never earlier than the call's start. Nothing if the thread woke by itself.
  [[nodiscard]] std::optional<Seconds> start() const;

 private:
  struct Reading {
    /// In milliseconds, by the clock of its core.
    long long last_ran = 0;
    long long sleeps = 0;

    static Reading of(pid_t thread);
    bool operator==(const Reading&) const = default;
  };

  SleepTime(pid_t thread, Reading reading, int core) : thread_(thread), reading_(reading), core_(core) {}

  pid_t thread_;
  Reading reading_;
  int core_;
};

}  // namespace memninja
