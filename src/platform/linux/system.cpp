// Facts about this process and its machine.

#include "memninja/platform/system.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "cgroup.hpp"
#include "descriptor.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

namespace {

/// The tightest quota among the ancestors, in whole cores, or 0 for none.
long long cpu_quota() {
  long long cores = 0;
  const CgroupPath cgroup = find_cgroup("cpu");
  for (const std::string& directory : cgroup.directories) {
    const std::string first = read_kernel_file(directory + (cgroup.unified ? "/cpu.max" : "/cpu.cfs_quota_us"));
    const auto quota = leading_number<long long>(first);
    if (quota <= 0) continue;
    const auto period = leading_number<long long>(cgroup.unified ? first.substr(first.find(' ') + 1)
                                                                 : read_kernel_file(directory + "/cpu.cfs_period_us"));
    const long long allowed = std::max(1LL, quota / std::max(period, 1LL));
    cores = cores == 0 ? allowed : std::min(cores, allowed);
  }
  return cores;
}

rlim_t soft_limit(int resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/// The file has three averages, and then `RUNNABLE/ALL` for the machine's threads.
int count_in_loadavg(std::size_t field) {
  const std::string line = read_kernel_file("/proc/loadavg");
  const auto fields = split(line, " /");
  return fields.size() > field ? kernel_number<int>(fields[field]).value_or(1) : 1;
}

}  // namespace

int usable_cores() {
  static const int cores = [] {
    cpu_set_t allowed;
    const long long count =
        ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : ::sysconf(_SC_NPROCESSORS_ONLN);
    const long long quota = cpu_quota();
    return static_cast<int>(std::max(1LL, quota > 0 ? std::min(count, quota) : count));
  }();
  return cores;
}

double load_average() {
  double load = 0;
  return ::getloadavg(&load, 1) == 1 ? load : 0;
}

int runnable_threads() { return count_in_loadavg(3); }

void change_directory(const std::string& path) {
  if (::chdir(path.c_str()) != 0) fatal("chdir to '{}' - {}", path, last_error().message());
}

std::string current_directory() { return std::filesystem::current_path(); }

std::string own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string machine_architecture() {
  utsname system{};
  ::uname(&system);
  return static_cast<const char*>(system.machine);
}

std::string find_program(std::string_view program) {
  const std::string search = contains(program, "/") ? "." : environment("PATH").value_or("/bin:/usr/bin");
  for (const std::string_view directory : split(search, ":")) {
    std::string candidate = join_path(directory, program);
    std::error_code error;
    if (::access(candidate.c_str(), X_OK) == 0 && !std::filesystem::is_directory(candidate, error)) return candidate;
  }
  return {};
}

std::string resolve_program(std::string_view program) {
  std::error_code error;
  return std::filesystem::canonical(find_program(program), error);
}

void remove_variable(const char* name) { ::unsetenv(name); }

std::optional<Bytes> address_space_limit() {
  const rlim_t limit = std::min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));
  return limit == RLIM_INFINITY ? std::nullopt : std::optional(static_cast<Bytes>(limit));
}

int open_file_limit() { return static_cast<int>(std::min<rlim_t>(soft_limit(RLIMIT_NOFILE), 1 << 20)); }

int room_for_processes(int wanted) {
  long long room = wanted;
  for (const std::string& directory : find_cgroup("pids").directories) {
    if (const auto limit = kernel_number<long long>(trim(read_kernel_file(directory + "/pids.max"))))
      room = std::min(room, *limit - leading_number<long long>(read_kernel_file(directory + "/pids.current")));
  }
  // `ulimit -u` counts all threads of the user. Finding those is slow, and needless if all threads leave enough room.
  const auto limit = static_cast<long long>(std::min<rlim_t>(soft_limit(RLIMIT_NPROC), INT32_MAX));
  if (::getuid() == 0 || limit - count_in_loadavg(4) >= room) return static_cast<int>(room);
  long long left = limit;
  for (const std::string& name : list_directory("/proc")) {
    struct stat tasks{};
    // The directory has a link for each thread, besides the usual two.
    if (is_digit(name.front()) && ::stat(text("/proc/{}/task", name).c_str(), &tasks) == 0 &&
        tasks.st_uid == ::getuid())
      left -= static_cast<long long>(tasks.st_nlink) - 2;
  }
  return static_cast<int>(std::min(room, left));
}

void fail_writes_past_size_limit() {
  // Unlike SIG_IGN, a handler does not survive exec.
  std::signal(SIGXFSZ, [](int) {});
}

Seconds thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<Seconds>(time.tv_sec) + static_cast<Seconds>(time.tv_nsec) / 1e9;
}

void ask_for_quick_wakeups() {
  // From Linux 6.12, a short slice lets an ordinary thread preempt others when it wakes. Older kernels ignore it.
  struct {
    std::uint32_t size = 48;
    std::uint32_t policy = SCHED_OTHER;
    std::uint64_t flags = 1;  // SCHED_FLAG_RESET_ON_FORK, so that jobs keep the usual slice.
    std::int32_t nice = ::getpriority(PRIO_PROCESS, 0);
    std::uint32_t priority = 0;
    std::uint64_t slice_ns = 100'000;
    std::uint64_t deadline = 0;
    std::uint64_t period = 0;
  } attributes;
  // The reset would also take a raised priority away from the jobs.
  if (attributes.nice >= 0 && ::sched_getscheduler(0) == SCHED_OTHER) ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace memninja
