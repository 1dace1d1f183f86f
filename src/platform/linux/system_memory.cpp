// `SystemMemory` from /proc/meminfo and the files of cgroup v1 and v2. A new kind of limit is added here.

#include "memninja/platform/system_memory.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "cgroup.hpp"
#include "descriptor.hpp"
#include "memninja/base/format.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

constexpr Seconds kLimitsInterval = 0.25;
/// With less, a process could use it up before paging has begun.
constexpr Bytes kLeastUsefulSwap = 64 * kMiB;
constexpr Seconds kFaultWindow = 0.5;
constexpr double kThrashFaultsPerSecond = 40;
/// With more than this left for the page cache, a compiler's code fits, and faults are just files being read.
constexpr Bytes kThrashFree = 96 * kMiB;

/// v2 writes `max` for no limit, and v1 a huge number.
Bytes read_limit_file(const std::string& path) {
  const std::string word = read_kernel_file(path);
  const auto limit = word.starts_with("max") ? std::nullopt : kernel_number<std::uint64_t>(word);
  return static_cast<Bytes>(std::min<std::uint64_t>(limit.value_or(kUnlimited), kUnlimited));
}

Bytes sum_of_fields(std::string_view stat, std::initializer_list<std::string_view> names) {
  Bytes sum = 0;
  for (const std::string_view name : names) sum += std::max(kernel_field(stat, name), 0LL);
  return sum;
}

/// The kernel's lists of pages say best what it cannot drop: locked file pages are on the unevictable list, and pages
/// that were given up with MADV_FREE have moved to a file list. Some sandboxes report only the totals.
Bytes pages_in_use(std::string_view stat, bool unified) {
  if (kernel_field(stat, unified ? "inactive_anon" : "total_inactive_anon") < 0)
    return unified ? sum_of_fields(stat, {"anon", "shmem"}) : sum_of_fields(stat, {"total_rss", "total_shmem"});
  return unified ? sum_of_fields(stat, {"active_anon", "inactive_anon", "unevictable"})
                 : sum_of_fields(stat, {"total_active_anon", "total_inactive_anon", "total_unevictable"});
}

/// MemAvailable leaves out ZFS's cache, which shrinks on demand down to `c_min`. Each line is `NAME TYPE VALUE`.
Bytes shrinkable_zfs_cache(std::string_view arcstats) {
  Bytes shrinkable = 0;
  for (const std::string_view line : split(arcstats, "\n")) {
    const int sign = line.starts_with("size ") ? 1 : line.starts_with("c_min ") ? -1 : 0;
    if (sign != 0) shrinkable += sign * kernel_number<Bytes>(line.substr(line.rfind(' ') + 1)).value_or(0);
  }
  return std::max<Bytes>(shrinkable, 0);
}

class LinuxSystemMemory final : public SystemMemory {
 public:
  explicit LinuxSystemMemory(std::string root)
      : root_(std::move(root)),
        cgroup_(find_cgroup("memory", root_)),
        meminfo_(root_ + "/proc/meminfo", O_RDONLY),
        arcstats_(root_ + "/proc/spl/kstat/zfs/arcstats", O_RDONLY) {}

  const MemoryReading& read(Seconds now) override {
    const std::string meminfo = meminfo_.read_from_start();
    read_machine(meminfo);
    if (now - limits_read_at_ >= kLimitsInterval) {
      read_limits();
      limits_read_at_ = now;
    }
    reading_.can_swap = usable_swap(meminfo) > kLeastUsefulSwap;

    std::string tightest_stat;
    for (std::size_t i = 0; i < limited_.size(); ++i) {
      std::string stat = limited_[i].stat.read_from_start();
      MemoryLevel& level = reading_.levels[i + 1];
      const Bytes pages = pages_in_use(stat, cgroup_.unified);
      level.used =
          pages + (cgroup_.unified
                       ? sum_of_fields(stat, {"kernel_stack", "pagetables", "slab_unreclaimable", "percpu", "sock"})
                       : v1_kernel_memory(limited_[i], pages));
      level.in_files = sum_of_fields(stat, {cgroup_.unified ? "shmem" : "total_shmem"});
      if (&level == &reading_.tightest()) tightest_stat = std::move(stat);
    }
    watch_faults(now, tightest_stat);
    return reading_;
  }

  void set_process_count(std::size_t count) override {
    process_count_ = count;
    for (LimitedCgroup& cgroup : limited_) cgroup.kernel_cache.reset();
  }

  [[nodiscard]] long long count_kills() const override {
    // In v2 a cgroup has the file only if its parent enables the controller, and the count covers all below it.
    for (const std::string& directory : cgroup_.directories) {
      const long long kills = kernel_field(
          read_kernel_file(directory + (cgroup_.unified ? "/memory.events" : "/memory.oom_control")), "oom_kill");
      if (kills >= 0) return kills;
    }
    return kernel_field(read_kernel_file(root_ + "/proc/vmstat"), "oom_kill");
  }

 private:
  struct LimitedCgroup {
    Descriptor stat;
    Descriptor v1_kernel_usage;
    /// The part of that usage that is taken to be reclaimable.
    std::optional<Bytes> kernel_cache{};
  };

  /// A cgroup that may use only some swap.
  struct SwapShare {
    std::string directory;
    Bytes size = 0;
  };

  [[nodiscard]] Bytes usable_swap(std::string_view meminfo) const {
    Bytes usable = kernel_field(meminfo, "SwapFree") * kKiB;
    for (const auto& [directory, size] : swap_shares_) {
      if (std::min(usable, size) <= kLeastUsefulSwap) return 0;
      const Bytes used = cgroup_.unified
                             ? kernel_number<Bytes>(read_kernel_file(directory + "/memory.swap.current")).value_or(0)
                             : sum_of_fields(read_kernel_file(directory + "/memory.stat"), {"total_swap"});
      usable = std::min(usable, size - used);
    }
    return usable;
  }

  void limit_swap(const std::string& directory, Bytes size) {
    if (size < kUnlimited / 2) swap_shares_.push_back({directory, size});
  }

  void read_machine(std::string_view meminfo) {
    if (reading_.levels.empty()) reading_.levels.push_back({.source = "the machine's memory"});
    MemoryLevel& machine = reading_.levels[0];
    if (const Bytes available = kernel_field(meminfo, "MemAvailable") * kKiB; available >= 0) {
      machine.limit = kernel_field(meminfo, "MemTotal") * kKiB;
      machine.used = std::max<Bytes>(
          machine.limit - available - (arcstats_ ? shrinkable_zfs_cache(arcstats_.read_from_start()) : 0), 0);
      machine.in_files = sum_of_fields(meminfo, {"Shmem"}) * kKiB;
    }
    reading_.has_swap = kernel_field(meminfo, "SwapTotal") > 0;
  }

  /// v1 does not say how much of the kernel's memory it can reclaim. Page tables, a share for each process and a few
  /// megabytes are taken to be fixed. So is all growth since the processes were last counted, which may be new ones.
  Bytes v1_kernel_memory(LimitedCgroup& cgroup, Bytes pages) const {
    constexpr Bytes kFixedAtMost = 6 * kMiB;
    constexpr Bytes kPerProcessAtMost = 256 * kKiB;
    const Bytes page_tables = pages / 400;
    const auto usage = kernel_number<Bytes>(cgroup.v1_kernel_usage.read_short()).value_or(0);
    const Bytes fixed = page_tables + kFixedAtMost + kPerProcessAtMost * static_cast<Bytes>(process_count_);
    if (!cgroup.kernel_cache) cgroup.kernel_cache = usage - fixed;
    return std::max({page_tables, std::min(usage, fixed), usage - std::max<Bytes>(*cgroup.kernel_cache, 0)});
  }

  void read_limits() {
    limited_.clear();
    reading_.levels.resize(1);
    reading_.kills_everything = false;
    swap_shares_.clear();
    for (const std::string& directory : cgroup_.directories)
      cgroup_.unified ? read_v2_limit(directory) : read_v1_limit(directory);
  }

  void read_v2_limit(const std::string& directory) {
    const Bytes hard = read_limit_file(directory + "/memory.max");
    const Bytes soft = read_limit_file(directory + "/memory.high");
    if (read_limit_file(directory + "/memory.oom.group") == 1) reading_.kills_everything = true;
    if (reading_.has_swap) limit_swap(directory, read_limit_file(directory + "/memory.swap.max"));
    if (!add_level(directory, std::min(hard, soft), soft < hard ? "memory.high" : "memory.max")) return;
    reading_.levels.back().grace = hard - std::min(hard, soft);
    // At 0, the kernel swaps only for the machine's sake, and never for a cgroup's.
    if (reading_.has_swap && read_limit_file(root_ + "/proc/sys/vm/swappiness") == 0) limit_swap(directory, 0);
  }

  void read_v1_limit(const std::string& directory) {
    const Bytes own = read_limit_file(directory + "/memory.limit_in_bytes");
    // Inside a container, this is the only trace of the limits above it.
    const Bytes inherited = cgroup_.directories.size() == 1 ? kernel_field(read_kernel_file(directory + "/memory.stat"),
                                                                           "hierarchical_memory_limit")
                                                            : -1;
    const Bytes limit = inherited >= 0 ? std::min(own, inherited) : own;
    if (!add_level(directory, limit, limit < own ? "an ancestor's limit" : "memory.limit_in_bytes")) return;
    limited_.back().v1_kernel_usage = Descriptor(directory + "/memory.kmem.usage_in_bytes", O_RDONLY);
    if (!reading_.has_swap) return;
    const Bytes inherited_with_swap =
        kernel_field(read_kernel_file(directory + "/memory.stat"), "hierarchical_memsw_limit");
    const Bytes with_swap = std::min(read_limit_file(directory + "/memory.memsw.limit_in_bytes"),
                                     inherited_with_swap < 0 ? kUnlimited : inherited_with_swap);
    limit_swap(directory, read_limit_file(directory + "/memory.swappiness") == 0 ? 0 : with_swap - limit);
  }

  /// Returns false for a limit that the machine's own size makes void.
  bool add_level(const std::string& directory, Bytes limit, std::string_view name) {
    if (limit >= reading_.levels[0].limit) return false;
    struct stat status{};
    ::stat(directory.c_str(), &status);
    reading_.levels.push_back(
        {.id = status.st_ino, .limit = limit, .source = text("{} of the cgroup {}", name, directory)});
    limited_.push_back({Descriptor(directory + "/memory.stat", O_RDONLY), {}});
    return true;
  }

  void watch_faults(Seconds now, std::string_view cgroup_stat) {
    if (reading_.tightest().free() > std::min(kThrashFree, reading_.tightest().limit / 3)) {
      window_faults_ = -1;
      reading_.thrashed_for = 0;
      return;
    }
    if (window_faults_ >= 0 && now - window_start_ < kFaultWindow) return;
    const std::string stat = cgroup_stat.empty() ? read_kernel_file(root_ + "/proc/vmstat") : std::string(cgroup_stat);
    // v1 names the count for a whole subtree `total_`.
    const auto counter = [&](std::string_view name) {
      return std::max(kernel_field(stat, name), kernel_field(stat, text("total_{}", name)));
    };
    const long long faults = counter("pgmajfault");
    // A file that is read for the first time faults too, but only a page that was dropped refaults. Old kernels do not
    // count refaults.
    const long long refaults = counter("workingset_refault_file") < 0
                                   ? faults
                                   : counter("workingset_refault_file") + counter("workingset_refault_anon");
    const auto rise = static_cast<double>(std::min(faults - window_faults_, refaults - window_refaults_));
    const bool is_heavy = window_faults_ >= 0 && rise > kThrashFaultsPerSecond * (now - window_start_);
    reading_.thrashed_for = is_heavy ? reading_.thrashed_for + now - window_start_ : 0;
    window_start_ = now;
    window_faults_ = faults;
    window_refaults_ = refaults;
  }

  std::string root_;
  CgroupPath cgroup_;
  Descriptor meminfo_;
  Descriptor arcstats_;
  /// One for each level after the machine's.
  std::vector<LimitedCgroup> limited_;
  std::size_t process_count_ = 0;
  std::vector<SwapShare> swap_shares_;
  Seconds limits_read_at_ = -1e9;
  MemoryReading reading_;
  Seconds window_start_ = 0;
  long long window_faults_ = -1;
  long long window_refaults_ = -1;
};

}  // namespace

std::unique_ptr<SystemMemory> make_system_memory(std::string root) {
  return std::make_unique<LinuxSystemMemory>(std::move(root));
}

}  // namespace memninja
