// The reasons for which a traced thread stops, and the plain requests about one; see ptrace(2).

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "mappings.hpp"

namespace memninja {

struct Stop {
  enum class Kind {
    kEnded,
    kInterrupt,   ///< The tracer asked for it, or the thread is new.
    kJobControl,  ///< Like `kInterrupt`, but its process has been stopped by a signal, and must stay so.
    kSignal,      ///< It is about to take `signal`.
    kCall,        ///< It enters or leaves a system call.
    kNewTask,     ///< It has started a thread or a process.
    kExec,
  };

  /// `status` is what waitpid gives.
  static Stop from(int status);
  /// Only in these two may a thread be left standing, since the kernel restarts its system call from there.
  [[nodiscard]] bool can_last() const { return kind == Kind::kInterrupt || kind == Kind::kJobControl; }

  Kind kind = Kind::kEnded;
  int signal = 0;
};

// All the rest is for the tracer's thread.

/// Returns whether the kernel took the request.
bool request(int request, pid_t thread, std::uint64_t address = 0, std::uint64_t data = 0);
inline std::uint64_t address_of(const void* local) { return reinterpret_cast<std::uint64_t>(local); }

/// For after a request that must not fail. A thread that has gone is left alone, since its process may be in an exec.
void kill_unless_gone(pid_t thread);

/// A word of a stopped thread's memory. Unlike other ways to read it, this never waits for an exec.
std::optional<std::uint64_t> peek(pid_t thread, std::uint64_t address);
/// The id of the new thread after `kNewTask`, and the thread's former id after `kExec`.
pid_t event_subject(pid_t thread);
/// The kernel itself writes there whenever the thread runs; see rseq(2). Nothing before Linux 5.13, which does not say.
std::optional<Range> rseq_area_of(pid_t thread);

}  // namespace memninja
