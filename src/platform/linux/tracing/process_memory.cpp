// Uses /proc/PID/mem. process_vm_readv cannot reach protected pages, and older versions of Docker deny it.

#include "process_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../proc_files.hpp"
#include "faults.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/hash.hpp"
#include "stop.hpp"

namespace memninja {

namespace {

constexpr std::uint64_t kPagesPerSample = 128;

template <class Transfer, class Byte>
bool transfer_all(Transfer transfer, int file, const std::vector<Range>& ranges, Byte* local) {
  if (Faults::is_due()) return false;
  for (const Range& range : ranges) {
    if (transfer(file, local, range.size(), static_cast<off_t>(range.start)) != static_cast<ssize_t>(range.size()))
      return false;
    local += range.size();
  }
  return true;
}

}  // namespace

// See proc_mem.force_override among the kernel's parameters.
bool ProcessMemory::ignores_protection() {
  static const bool does = [] {
    void* const page = ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return false;
    const bool has_written =
        ::pwrite(Descriptor("/proc/self/mem", O_WRONLY).get(), "", 1, static_cast<off_t>(address_of(page))) == 1;
    ::munmap(page, 1);
    return has_written;
  }();
  return does;
}

ProcessMemory::ProcessMemory(pid_t thread) : file_(text("/proc/{}/mem", thread), O_RDWR) {
  if (!file_) fail("/proc/{}/mem cannot be opened: {}", thread, last_error().message());
}

bool ProcessMemory::read(const std::vector<Range>& ranges, void* local) const {
  return transfer_all(::pread, file_.get(), ranges, static_cast<char*>(local));
}

bool ProcessMemory::write(const std::vector<Range>& ranges, const void* local) const {
  return transfer_all(::pwrite, file_.get(), ranges, static_cast<const char*>(local));
}

std::optional<std::uint64_t> ProcessMemory::sample(const std::vector<Range>& ranges) const {
  const auto page = static_cast<std::uint64_t>(page_size());
  std::vector<Range> pages;
  std::uint64_t passed = 0;
  for (const Range& range : ranges) {
    for (std::uint64_t at = range.start; at < range.end; at += page) {
      if (passed++ % kPagesPerSample == 0 || at + page == ranges.back().end) pages.push_back({at, at + page});
    }
  }
  std::string bytes(pages.size() * page, '\0');
  return read(pages, bytes.data()) ? std::optional(rapid_hash(bytes)) : std::nullopt;
}

}  // namespace memninja
