// Facts about this process and its machine.

#include "memninja/platform/system.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "memninja/base/environment.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/file_path.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "win32.hpp"

namespace memninja {

namespace {

int cores_of_machine() { return static_cast<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)); }

}  // namespace

int usable_cores() {
  static const int cores = [] {
    int count = cores_of_machine();
    DWORD_PTR own = 0;
    DWORD_PTR all = 0;
    if (::GetProcessAffinityMask(::GetCurrentProcess(), &own, &all) && own != all) count = std::popcount(own);
    // A container's share is in hundredths of a percent.
    JOBOBJECT_CPU_RATE_CONTROL_INFORMATION share{};
    if (::QueryInformationJobObject(nullptr, JobObjectCpuRateControlInformation, &share, sizeof share, nullptr) &&
        (share.ControlFlags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) != 0)
      count = std::min(count, static_cast<int>(share.CpuRate) * cores_of_machine() / 10'000);
    return std::max(count, 1);
  }();
  return cores;
}

// Windows keeps no load average, so this is the number of cores that were busy lately.
double load_average() {
  constexpr std::int64_t kShortestSpan = kTicksPerSecond / 4;
  static std::int64_t idle_before = 0;
  static std::int64_t all_before = 0;
  static double load = 0;
  FILETIME idle{};
  FILETIME kernel{};
  FILETIME user{};
  ::GetSystemTimes(&idle, &kernel, &user);
  // The kernel's time includes the idle time.
  const std::int64_t all = ticks_of(kernel) + ticks_of(user);
  if (all - all_before < kShortestSpan * cores_of_machine()) return load;
  if (all_before > 0) load = cores_of_machine() * (1 - ratio(ticks_of(idle) - idle_before, all - all_before));
  idle_before = ticks_of(idle);
  all_before = all;
  return load;
}

// After `ask_for_quick_wakeups`, a thread waits for no job.
int runnable_threads() { return 0; }

void change_directory(const std::string& path) {
  std::error_code error;
  std::filesystem::current_path(file_path(path), error);
  if (error) fatal("chdir to '{}' - {}", path, error.message());
}

std::string current_directory() { return with_slashes(narrow(std::filesystem::current_path().native())); }

std::string own_executable() {
  constexpr DWORD kLongestPath = 32768;
  std::wstring path(kLongestPath, L'\0');
  path.resize(::GetModuleFileNameW(nullptr, path.data(), kLongestPath));
  return with_slashes(narrow(path));
}

std::string machine_architecture() { return lower_case(setting("PROCESSOR_ARCHITECTURE").value_or("amd64")); }

std::string find_program(std::string_view program) {
  const std::string search =
      file_name(program) != program
          ? "."
          : (::NeedCurrentDirectoryForExePathW(L"program") ? ".;" : "") + environment("PATH").value_or("");
  for (const std::string_view directory : split(search, ";\"")) {
    for (const std::string_view suffix : {"", ".com", ".exe", ".bat", ".cmd"}) {
      // A file with no suffix is a script for another system, such as npm has beside npm.cmd.
      if (suffix.empty() && !ends_with_any(lower_case(program), {".com", ".exe", ".bat", ".cmd"})) continue;
      std::string candidate = with_slashes(join_path(directory, program).append(suffix));
      if ((::GetFileAttributesW(system_path(candidate).c_str()) & FILE_ATTRIBUTE_DIRECTORY) == 0) return candidate;
    }
  }
  return {};
}

std::string resolve_program(std::string_view program) { return canonical_path(find_program(program)); }

void remove_variable(const char* name) { ::_putenv_s(name, ""); }

std::optional<Bytes> address_space_limit() { return std::nullopt; }

int open_file_limit() { return 1 << 20; }

int room_for_processes(int wanted) { return wanted; }

void fail_writes_past_size_limit() {}

// It moves in steps of 16 ms, so it is right only on average.
Seconds thread_cpu_time() {
  FILETIME unused{};
  FILETIME kernel{};
  FILETIME user{};
  ::GetThreadTimes(::GetCurrentThread(), &unused, &unused, &kernel, &user);
  return ratio(ticks_of(kernel) + ticks_of(user), kTicksPerSecond);
}

void ask_for_quick_wakeups() { ::SetThreadPriority(::GetCurrentThread(), THREAD_PRIORITY_HIGHEST); }

}  // namespace memninja
