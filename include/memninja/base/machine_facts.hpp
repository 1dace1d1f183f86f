// What the platform reports of the machine's memory and abilities, as plain values.

#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "memninja/base/units.hpp"

namespace memninja {

/// One limit: the machine's, or a container's.
struct MemoryLevel {
  /// The same for every process under that limit.
  std::uint64_t id = 0;
  Bytes limit = kUnlimited;
  /// What the kernel cannot take back. That leaves out the page cache, and pages that programs have given up.
  Bytes used = 0;
  /// Where the limit comes from, for messages.
  std::string source{};
  /// The part of `used` that is files in memory.
  Bytes in_files = 0;
  /// How far above `limit` the kernel starts to kill. Below that it only slows programs down.
  Bytes grace = 0;
  /// It limits what processes have been promised, wherever that is kept, so parking makes no room under it. Past it,
  /// allocations fail. Only Windows has such limits.
  bool is_commit = false;

  [[nodiscard]] Bytes free() const { return limit - used; }
};

struct MemoryReading {
  /// The machine comes first.
  std::vector<MemoryLevel> levels;
  bool has_swap = false;
  /// Passing the tightest limit would swap rather than kill.
  bool can_swap = false;
  /// When the kernel kills, it kills every process in the container, memninja too.
  bool kills_everything = false;
  /// For how long next to nothing has been free, and pages that the kernel dropped have been read back from disk.
  Seconds thrashed_for = 0;

  [[nodiscard]] bool limits_commit() const { return std::ranges::any_of(levels, &MemoryLevel::is_commit); }
  [[nodiscard]] const MemoryLevel& tightest() const {
    return *std::ranges::min_element(levels, {}, &MemoryLevel::free);
  }
};

/// What has been seen to work on this machine. An obstacle says what was seen instead. It is empty if the thing works,
/// or has not been tried yet.
struct Abilities {
  std::string obstacle_to_parking{};
  /// Without a disk, parked memory stays in RAM, compressed.
  std::string obstacle_to_disk{};
  std::string obstacle_to_paging{};

  [[nodiscard]] bool can_park() const { return obstacle_to_parking.empty(); }
  [[nodiscard]] bool can_page() const { return reason_not_to_page().empty(); }
  /// Paging needs the other two.
  [[nodiscard]] const std::string& reason_not_to_page() const {
    return !can_park() ? obstacle_to_parking : !obstacle_to_disk.empty() ? obstacle_to_disk : obstacle_to_paging;
  }
};

/// How much has been tried on a throwaway process. Each includes those before it.
enum class Trial {
  kNone,
  kInMemory,  ///< Parking, without a disk. It takes a few milliseconds.
  kWithDisk,  ///< Parking and paging, in the place where they would put their files.
};

}  // namespace memninja
