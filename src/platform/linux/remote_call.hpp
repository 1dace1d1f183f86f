// Makes a held process call madvise on its own memory, which no other process may do for it.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "tracer.hpp"

namespace memninja {

/// Addresses from `start` up to `end`.
struct Range {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - start; }
};

/// Whether this file knows the registers of the machine that it was compiled for.
bool can_make_remote_calls();

/// Copies between `local` and the `ranges` of another process, one after the other. Returns whether all was copied.
bool read_remote(pid_t process, const std::vector<Range>& ranges, void* local);
bool write_remote(pid_t process, const std::vector<Range>& ranges, const void* local);

/// A few system calls fail with EINTR after any stop. This has the kernel restart them. For the tracer's thread.
void hide_interruption(pid_t thread);

class RemoteCaller {
 public:
  /// Waits for all threads of the held `process` to stop. From then on, the process dies if the tracer does.
  /// Returns nothing if no call can be made safely.
  static std::optional<RemoteCaller> prepare(Tracer& tracer, pid_t process);

  /// The places that the kernel itself writes to whenever a thread runs. They must stay in memory.
  [[nodiscard]] const std::vector<Range>& kernel_written() const { return kernel_written_; }
  /// Has the process drop its pages in `range`, and leaves its registers and signals as they were. One call at a time.
  bool drop_pages(Range range, Range vdso);

 private:
  explicit RemoteCaller(Tracer& tracer) : tracer_(&tracer) {}

  bool stop_all_threads(pid_t process, std::vector<pid_t>& threads);
  void adopt(pid_t thread);

  Tracer* tracer_;
  /// The thread that makes the calls.
  pid_t thread_ = 0;
  std::uint64_t syscall_address_ = 0;
  std::vector<Range> kernel_written_;
};

}  // namespace memninja
