// Finds out since when a thread has slept in a system call. The kernel keeps no record of a timeout that a stop ends,
// but its scheduler shows when the thread last ran.

#pragma once

#include <sys/types.h>

#include <cstdint>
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
  /// For the thread's first stop: whether the interrupt woke it, so that it is still in that call.
  [[nodiscard]] bool was_woken_by_stop() const { return Reading::of(thread_).sleeps == reading_.sleeps + 1; }
  [[nodiscard]] std::uint64_t first_argument() const { return first_argument_; }
  /// It is never earlier than the call's start.
  [[nodiscard]] Seconds start() const;

 private:
  struct Reading {
    /// In milliseconds, by the clock of its core.
    long long last_ran = 0;
    long long sleeps = 0;

    static Reading of(pid_t thread);
    bool operator==(const Reading&) const = default;
  };

  SleepTime(pid_t thread, Reading reading, int core, std::uint64_t first_argument)
      : thread_(thread), reading_(reading), core_(core), first_argument_(first_argument) {}

  pid_t thread_;
  Reading reading_;
  int core_;
  std::uint64_t first_argument_;
};

}  // namespace memninja
