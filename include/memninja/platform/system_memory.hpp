#pragma once

#include <string>
#include <vector>

#include "memninja/base/units.hpp"
#include "memninja/platform/cgroup.hpp"
#include "memninja/platform/descriptor.hpp"

namespace memninja {

/// One limit that this process is under: a cgroup's, or the machine's.
struct MemoryLevel {
  /// The same for every process under that limit.
  std::uint64_t id = 0;
  Bytes limit = kUnlimited;
  /// What the kernel cannot take back: anonymous and shared memory and its own, but not the page cache.
  Bytes used = 0;
  /// Where the limit comes from, for messages.
  std::string source{};

  [[nodiscard]] Bytes free() const { return limit - used; }
};

struct MemoryReading {
  /// The machine first, then each cgroup that has a limit.
  std::vector<MemoryLevel> levels;
  bool has_swap = false;
  /// Passing the tightest limit would swap rather than kill.
  bool can_swap = false;
  /// For how long next to nothing has been free, and pages that the kernel dropped have been read back from disk.
  Seconds thrashed_for = 0;

  [[nodiscard]] const MemoryLevel& tightest() const;
};

/// Reads how much memory is really there.
class SystemMemory {
 public:
  /// `root` is put before every path, so that tests can supply a tree of their own.
  explicit SystemMemory(std::string root = "");

  const MemoryReading& read(Seconds now);
  [[nodiscard]] const MemoryReading& last() const { return reading_; }
  /// The kernel's out-of-memory kills in this process's cgroup, or on the machine if it has none.
  [[nodiscard]] long long count_kills() const;
  /// Starts the watch for thrashing anew, after something was done about it.
  void forget_thrashing() { reading_.thrashed_for = 0; }

 private:
  struct LimitedCgroup {
    MemoryLevel level;
    Descriptor stat;
    /// In v1, where `stat` leaves it out.
    Bytes kernel_memory = 0;
  };

  void read_limits();
  void read_limit(const std::string& directory, bool is_topmost);
  void watch_faults(Seconds now, std::string_view cgroup_stat);

  std::string root_;
  CgroupPath cgroup_;
  Descriptor meminfo_;
  std::vector<LimitedCgroup> limited_;
  Bytes machine_total_ = kUnlimited;
  bool cgroups_allow_swap_ = true;
  Seconds limits_read_at_ = -1e9;
  MemoryReading reading_;
  Seconds window_start_ = 0;
  long long window_faults_ = -1;
  long long window_refaults_ = -1;
};

}  // namespace memninja
