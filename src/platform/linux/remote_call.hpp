// Makes a stopped thread of another process run system calls, and reads and writes its memory.

#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <optional>

#include "mappings.hpp"
#include "registers.hpp"

namespace memninja {

/// Whether memninja knows the registers of the machine that it was compiled for.
bool can_make_remote_calls();

/// Copies between `local` and the `ranges` of another process, one after the other. Returns whether all was copied.
bool read_remote(pid_t process, const std::vector<Range>& ranges, void* local);
bool write_remote(pid_t process, const std::vector<Range>& ranges, const void* local);

// These are for the thread that traces `thread`, which must be stopped.

/// False for a 32-bit program.
bool is_native(pid_t thread);
/// The kernel itself writes there whenever the thread runs, so it must stay in memory; see rseq(2).
Range rseq_area_of(pid_t thread);
/// Sets what the call that the thread has just made returns.
void set_call_result(pid_t thread, long result);

class RemoteCaller {
 public:
  /// Runs its argument on the thread that traces the process, and waits for that.
  using OnTracer = std::function<void(const std::function<void()>&)>;

  /// Returns nothing if the process has no `syscall` instruction in a known place.
  static std::optional<RemoteCaller> find(pid_t process, OnTracer on_tracer);

  /// `thread` must be in the stop that PTRACE_INTERRUPT causes, and is left in such a stop with its registers and
  /// signals as they were. Returns the kernel's result, which is a negative error number on failure.
  [[nodiscard]] long call(pid_t thread, const SystemCall& call) const;

 private:
  RemoteCaller(OnTracer on_tracer, std::uint64_t instruction)
      : on_tracer_(std::move(on_tracer)), instruction_(instruction) {}

  OnTracer on_tracer_;
  std::uint64_t instruction_;
};

}  // namespace memninja
