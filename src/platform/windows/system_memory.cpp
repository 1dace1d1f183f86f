// `SystemMemory` with the limits that Windows has: the RAM, the machine's commit limit, and that of a job object.

#include "memninja/platform/system_memory.hpp"

#include "job_object.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/page_file_growth.hpp"

namespace memninja {

namespace {

/// JobObjectMemoryUsageInformation, which Microsoft's container runtime uses and the headers leave out.
constexpr auto kJobMemoryUsage = static_cast<JOBOBJECTINFOCLASS>(28);
struct JobMemoryUsage {
  std::uint64_t committed;
  std::uint64_t peak;
};

constexpr Seconds kGrowthInterval = 5;

Bytes growth_of_page_files(Bytes ram) {
  std::wstring settings(4096, L'\0');
  auto size = static_cast<DWORD>(settings.size() * sizeof settings[0]);
  if (::RegGetValueW(HKEY_LOCAL_MACHINE, LR"(SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management)",
                     L"PagingFiles", RRF_RT_REG_MULTI_SZ, nullptr, settings.data(), &size) != ERROR_SUCCESS)
    return 0;
  Bytes growth = 0;
  const std::string all = narrow(settings);
  for (const std::string_view setting : split(all, std::string_view("\0", 1))) {
    std::string path(setting.substr(0, setting.find(' ')));
    // Windows chooses the drive, and takes its own first.
    if (path.starts_with('?')) path[0] = memninja::setting("SystemDrive").value_or("C:")[0];
    ULARGE_INTEGER total{};
    ULARGE_INTEGER free{};
    // The file itself cannot be opened, but its directory can be listed.
    WIN32_FIND_DATAW file{};
    HANDLE search = ::FindFirstFileW(widen(path).c_str(), &file);
    if (search == INVALID_HANDLE_VALUE) continue;
    ::FindClose(search);
    ::GetDiskFreeSpaceExW(widen(path.substr(0, 3)).c_str(), nullptr, &total, &free);
    growth += page_file_growth(setting, {.size = Bytes{file.nFileSizeHigh} << 32 | file.nFileSizeLow,
                                         .ram = ram,
                                         .volume = static_cast<Bytes>(total.QuadPart),
                                         .free = static_cast<Bytes>(free.QuadPart)});
  }
  return growth;
}

class WindowsSystemMemory final : public SystemMemory {
 public:
  const MemoryReading& read(Seconds now) override {
    MEMORYSTATUSEX status{};
    status.dwLength = sizeof status;
    ::GlobalMemoryStatusEx(&status);
    reading_.levels.clear();
    add(status.ullTotalPhys, status.ullTotalPhys - status.ullAvailPhys, "the machine's memory", false);
    if (now - growth_read_at_ >= kGrowthInterval) {
      growth_read_at_ = now;
      commit_limit_ = status.ullTotalPageFile + growth_of_page_files(static_cast<Bytes>(status.ullTotalPhys));
    }
    add(std::max(commit_limit_, status.ullTotalPageFile), status.ullTotalPageFile - status.ullAvailPageFile,
        "the commit limit, which is the memory plus the page file", true);
    reading_.can_swap = status.ullTotalPageFile > status.ullTotalPhys;

    // A container is a job object.
    const std::size_t limit = memory_limit_of_own_job();
    JobMemoryUsage usage{};
    if (limit > 0 && ::QueryInformationJobObject(nullptr, kJobMemoryUsage, &usage, sizeof usage, nullptr))
      add(limit, usage.committed, "the memory limit of a job object", true);
    return reading_;
  }

  void set_process_count(std::size_t /*count*/) override {}

  // Windows kills nothing for memory.
  [[nodiscard]] long long count_kills() const override { return 0; }

 private:
  void add(std::uint64_t limit, std::uint64_t used, const char* source, bool is_commit) {
    reading_.levels.push_back({.limit = static_cast<Bytes>(limit),
                               .used = static_cast<Bytes>(used),
                               .source = source,
                               .is_commit = is_commit});
  }

  MemoryReading reading_;
  /// With the page files at their largest.
  std::uint64_t commit_limit_ = 0;
  Seconds growth_read_at_ = -1e9;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the Linux version keeps it.
std::unique_ptr<SystemMemory> make_system_memory(std::string /*root*/) {
  return std::make_unique<WindowsSystemMemory>();
}

}  // namespace memninja
