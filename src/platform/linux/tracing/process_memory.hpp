// Reads and writes the memory of another process. Any thread may do so.

#pragma once

#include <vector>

#include "mappings.hpp"

namespace memninja {

class ProcessMemory {
 public:
  /// Whether pages can be read and written while their own process has no access to them. A kernel may forbid that.
  static bool ignores_protection();

  /// It stays bound to that memory even if the id becomes another process's. Throws on failure.
  explicit ProcessMemory(pid_t thread);

  /// These copy between `local` and the `ranges`, one after the other, and return whether all was copied.
  [[nodiscard]] bool read(const std::vector<Range>& ranges, void* local) const;
  [[nodiscard]] bool write(const std::vector<Range>& ranges, const void* local) const;

  /// A checksum of the first page of `ranges`, the last, and evenly spaced ones between. It shows whether a move has
  /// put the right bytes in the right place, for a small share of the move's time. Nothing if they cannot be read.
  [[nodiscard]] std::optional<std::uint64_t> sample(const std::vector<Range>& ranges) const;

 private:
  Descriptor file_;
};

}  // namespace memninja
