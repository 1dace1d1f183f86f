#include "memninja/platform/system_memory.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "memninja/base/format.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

constexpr Seconds kLimitsInterval = 0.25;
constexpr Seconds kFaultWindow = 0.5;

constexpr double kThrashFaultsPerSecond = 40;
/// With more than this left for the page cache, a compiler's code fits, and faults are just files being read.
constexpr Bytes kThrashFree = 96 * kMiB;

/// v2 writes `max` for no limit, and v1 a huge number.
Bytes read_limit_file(const std::string& path) {
  return std::min(parse_number<Bytes>(trim(read_kernel_file(path))).value_or(kUnlimited), kUnlimited);
}

Bytes sum_of_fields(std::string_view stat, std::initializer_list<std::string_view> names) {
  Bytes sum = 0;
  for (const std::string_view name : names) sum += std::max(kernel_field(stat, name), 0LL);
  return sum;
}

Bytes unreclaimable(std::string_view stat, bool unified, Bytes kernel_memory) {
  if (unified)
    return sum_of_fields(stat, {"anon", "shmem", "kernel_stack", "pagetables", "slab_unreclaimable", "percpu", "sock"});
  // v1 charges kernel memory too, but does not say how much of it is reclaimable. Page tables are not, nor are a few
  // megabytes of stacks and of directory entries in use.
  constexpr Bytes kMostPinned = 6 * kMiB;
  const Bytes pages = sum_of_fields(stat, {"total_rss", "total_shmem"});
  const Bytes page_tables = pages / 400;
  return pages + std::clamp(kernel_memory, page_tables, page_tables + kMostPinned);
}

}  // namespace

const MemoryLevel& MemoryReading::tightest() const { return *std::ranges::min_element(levels, {}, &MemoryLevel::free); }

SystemMemory::SystemMemory(std::string root)
    : root_(std::move(root)), cgroup_(find_cgroup("memory", root_)), meminfo_(root_ + "/proc/meminfo", O_RDONLY) {}

void SystemMemory::read_limit(const std::string& directory, bool is_topmost) {
  const char* file = cgroup_.unified ? "memory.max" : "memory.limit_in_bytes";
  MemoryLevel level{.limit = read_limit_file(text("{}/{}", directory, file))};
  const auto tighten = [&](Bytes limit, const char* name) {
    if (limit < 0 || limit >= level.limit) return;
    level.limit = limit;
    file = name;
  };
  if (cgroup_.unified) {
    tighten(read_limit_file(directory + "/memory.high"), "memory.high");
    if (reading_.has_swap && read_limit_file(directory + "/memory.swap.max") == 0) cgroups_allow_swap_ = false;
  } else if (is_topmost && cgroup_.directories.size() == 1) {
    // Inside a container, this is the only trace of the limits above it.
    tighten(kernel_field(read_kernel_file(directory + "/memory.stat"), "hierarchical_memory_limit"),
            "an ancestor's limit");
  }
  if (level.limit >= machine_total_) return;
  if (!cgroup_.unified && reading_.has_swap) {
    const bool swaps = read_limit_file(directory + "/memory.memsw.limit_in_bytes") > level.limit &&
                       read_limit_file(directory + "/memory.swappiness") > 0;
    cgroups_allow_swap_ = cgroups_allow_swap_ && swaps;
  }
  struct stat status {};
  ::stat(directory.c_str(), &status);
  level.id = status.st_ino;
  level.source = text("{} of the cgroup {}", file, directory);
  const Bytes kernel_memory =
      cgroup_.unified ? 0 : leading_number<Bytes>(read_kernel_file(directory + "/memory.kmem.usage_in_bytes"));
  limited_.push_back({std::move(level), Descriptor(directory + "/memory.stat", O_RDONLY), kernel_memory});
}

void SystemMemory::read_limits() {
  limited_.clear();
  cgroups_allow_swap_ = true;
  for (const std::string& directory : cgroup_.directories)
    read_limit(directory, &directory == &cgroup_.directories.back());
  reading_.levels.resize(1);
  for (const LimitedCgroup& cgroup : limited_) reading_.levels.push_back(cgroup.level);
}

const MemoryReading& SystemMemory::read(Seconds now) {
  const std::string meminfo = meminfo_.read_from_start();
  if (reading_.levels.empty()) reading_.levels.push_back({.source = "the machine's memory"});
  if (const Bytes available = kernel_field(meminfo, "MemAvailable") * kKiB; available >= 0) {
    machine_total_ = kernel_field(meminfo, "MemTotal") * kKiB;
    reading_.levels[0].limit = machine_total_;
    reading_.levels[0].used = machine_total_ - available;
  }
  reading_.has_swap = kernel_field(meminfo, "SwapTotal") > 0;
  if (now - limits_read_at_ >= kLimitsInterval) {
    read_limits();
    limits_read_at_ = now;
  }
  reading_.can_swap = cgroups_allow_swap_ && kernel_field(meminfo, "SwapFree") * kKiB > 32 * kMiB;

  std::string tightest_stat;
  Bytes least_free = reading_.levels[0].free();
  for (std::size_t i = 0; i < limited_.size(); ++i) {
    std::string stat = limited_[i].stat.read_from_start();
    MemoryLevel& level = reading_.levels[i + 1];
    level.used = unreclaimable(stat, cgroup_.unified, limited_[i].kernel_memory);
    if (level.free() >= least_free) continue;
    least_free = level.free();
    tightest_stat = std::move(stat);
  }
  watch_faults(now, tightest_stat);
  return reading_;
}

void SystemMemory::watch_faults(Seconds now, std::string_view cgroup_stat) {
  if (reading_.tightest().free() > std::min(kThrashFree, reading_.tightest().limit / 3)) {
    window_faults_ = -1;
    return forget_thrashing();
  }
  if (window_faults_ >= 0 && now - window_start_ < kFaultWindow) return;
  const std::string stat = cgroup_stat.empty() ? read_kernel_file(root_ + "/proc/vmstat") : std::string(cgroup_stat);
  // v1 names the count for a whole subtree `total_`.
  const auto counter = [&](std::string_view name) {
    return std::max(kernel_field(stat, name), kernel_field(stat, text("total_{}", name)));
  };
  const long long faults = counter("pgmajfault");
  // A file that is read for the first time faults too, but only a page that was dropped refaults. Old kernels do not
  // say.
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

long long SystemMemory::count_kills() const {
  // In v2 a cgroup has the file only if its parent enables the controller, and the count covers all below it.
  for (const std::string& directory : cgroup_.directories) {
    const long long kills = kernel_field(
        read_kernel_file(directory + (cgroup_.unified ? "/memory.events" : "/memory.oom_control")), "oom_kill");
    if (kills >= 0) return kills;
  }
  return kernel_field(read_kernel_file(root_ + "/proc/vmstat"), "oom_kill");
}

}  // namespace memninja
