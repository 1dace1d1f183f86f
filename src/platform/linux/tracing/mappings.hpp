// Reads what a process has mapped, and which of those pages are in memory.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "../descriptor.hpp"
#include "memninja/base/units.hpp"

namespace memninja {

/// Addresses from `start` up to `end`.
struct Range {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - start; }
  [[nodiscard]] bool overlaps(Range other) const { return start < other.end && other.start < end; }
  [[nodiscard]] Range within(Range other) const { return {std::max(start, other.start), std::min(end, other.end)}; }
};

/// Advice for madvise(2) that not every C library knows.
constexpr int kInstallGuards = 102;
constexpr int kRemoveGuards = 103;

/// Adds a page to runs of pages, none of which lies above it.
void extend(std::vector<Range>& runs, Range page);

/// The two numbers of a device, and an inode. Unlike a file's name, they never change.
using FileId = std::array<std::uint64_t, 3>;

struct Mapping {
  /// Memory moves in pieces of at most this size. It is a multiple of a huge page, which the kernel frees only whole.
  static constexpr std::size_t kPieceSize = 4 << 20;

  Range range{};
  /// As for mmap(2).
  int protection = 0;
  bool is_private = false;
  bool has_file = false;
  FileId file{};
  off_t offset = 0;
  std::string name{};

  // Only `Detail::kUsage` gives these.
  Bytes anonymous = 0;
  std::string flags{};

  /// Whether it has written pages of its own that can be taken away without the kernel or another program minding.
  [[nodiscard]] bool has_movable_pages() const;
  [[nodiscard]] std::vector<Range> pieces() const;
  [[nodiscard]] off_t offset_of(std::uint64_t address) const {
    return offset + static_cast<off_t>(address - range.start);
  }

  enum class Detail { kRanges, kUsage };
  /// In the order of their addresses. Both throw if anything cannot be read or understood.
  static std::vector<Mapping> all_of(pid_t process, Detail detail);
  static std::vector<Mapping> parse(std::string_view content);
};

class PageMap {
 public:
  enum class Page {
    kAbsent,
    /// Anonymous, in memory, and this process's alone.
    kExclusive,
    /// Anonymous, and swapped out or shared since a fork.
    kOtherAnonymous,
    kFile,
    /// Any use of it is an error; see MADV_GUARD_INSTALL in madvise(2).
    kGuard,
  };

  /// Both throw on failure.
  explicit PageMap(pid_t process);
  /// One entry for each page. Any thread may call it.
  [[nodiscard]] std::vector<Page> read(Range range) const;

 private:
  Descriptor file_;
};

}  // namespace memninja
