// Reads /proc/PID/maps, smaps and pagemap; see proc(5) and the kernel's admin guide on pagemap.

#include "mappings.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../proc_files.hpp"
#include "faults.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

/// Sanitizers and some runtimes reserve terabytes, whose page map would take too long to read.
constexpr Bytes kMostEmptySpace = 16 * kGiB;

/// The line is `START-END PERMISSIONS OFFSET DEVICE INODE [NAME]`.
Mapping mapping_from(const std::string_view whole) {
  std::string_view line = whole;
  const auto number = [&](char end, int base) {
    const auto value = parse_number<std::uint64_t>(take_until(line, end), base);
    if (!value) fail("the kernel shows a mapping as '{}'", printable(whole));
    return *value;
  };
  Mapping mapping{{number('-', 16), number(' ', 16)}};
  const std::string_view permissions = take_until(line, ' ');
  mapping.protection = (contains(permissions, "r") ? PROT_READ : 0) | (contains(permissions, "w") ? PROT_WRITE : 0) |
                       (contains(permissions, "x") ? PROT_EXEC : 0);
  mapping.is_private = permissions.ends_with('p');
  mapping.offset = static_cast<off_t>(number(' ', 16));
  mapping.file = {number(':', 16), number(' ', 16), number(' ', 10)};
  mapping.has_file = mapping.file != FileId{};
  mapping.name = trim(line);
  return mapping;
}

}  // namespace

void extend(std::vector<Range>& runs, Range page) {
  if (!runs.empty() && runs.back().end == page.start) {
    runs.back().end = page.end;
  } else {
    runs.push_back(page);
  }
}

// The stack holds the command line, which other programs read. The flags stand for locked pages, hugetlb, userfaultfd,
// shadow stacks, pages that the kernel may drop by itself, tagged memory, sealed mappings and devices.
bool Mapping::has_movable_pages() const {
  return (protection & (PROT_READ | PROT_EXEC)) == PROT_READ && is_private && name != "[stack]" && anonymous > 0 &&
         static_cast<Bytes>(range.size()) <= anonymous + kMostEmptySpace &&
         !contains_any(flags, {" lo", " ht", " um", " uw", " ss", " dp", " mt", " sl", " io", " pf", " mm"});
}

std::vector<Range> Mapping::pieces() const {
  std::vector<Range> all;
  for (std::uint64_t start = range.start; start < range.end; start = all.back().end)
    all.push_back({start, std::min<std::uint64_t>((start / kPieceSize + 1) * kPieceSize, range.end)});
  return all;
}

std::vector<Mapping> Mapping::all_of(pid_t process, Detail detail) {
  const std::string path = text("/proc/{}/{}", process, detail == Detail::kUsage ? "smaps" : "maps");
  const std::string content = Faults::is_due() ? "" : read_kernel_file(path);
  if (!content.ends_with('\n')) fail("{} cannot be read", path);
  return parse(content);
}

std::vector<Mapping> Mapping::parse(std::string_view content) {
  std::vector<Mapping> all;
  while (!content.empty()) {
    const std::string_view line = take_until(content, '\n');
    // The fields after a mapping's line start with a capital letter.
    if (all.empty() || line.empty() || line[0] < 'A' || line[0] > 'Z') {
      all.push_back(mapping_from(line));
    } else if (line.starts_with("Anonymous:")) {
      all.back().anonymous = kernel_field(line, "Anonymous") * kKiB;
      if (all.back().anonymous < 0) fail("the kernel shows '{}' for a mapping", printable(line));
    } else if (line.starts_with("VmFlags:")) {
      all.back().flags = line;
    }
  }
  return all;
}

PageMap::PageMap(pid_t process) : file_(text("/proc/{}/pagemap", process), O_RDONLY) {
  if (!file_) fail("/proc/{}/pagemap cannot be opened: {}", process, last_error().message());
}

std::vector<PageMap::Page> PageMap::read(Range range) const {
  constexpr std::uint64_t kPresent = 1ULL << 63;
  constexpr std::uint64_t kSwapped = 1ULL << 62;
  constexpr std::uint64_t kFileOrShared = 1ULL << 61;
  constexpr std::uint64_t kGuard = 1ULL << 58;
  constexpr std::uint64_t kPresentAndExclusive = kPresent | 1ULL << 56;
  const auto page = static_cast<std::uint64_t>(page_size());
  std::vector<std::uint64_t> entries(range.size() / page);
  const auto size = static_cast<ssize_t>(entries.size() * sizeof entries[0]);
  if (Faults::is_due() ||
      ::pread(file_.get(), entries.data(), size, static_cast<off_t>(range.start / page * sizeof entries[0])) != size)
    fail("its page map cannot be read");
  std::vector<Page> pages(entries.size());
  std::ranges::transform(entries, pages.begin(), [](std::uint64_t entry) {
    if ((entry & kGuard) != 0) return Page::kGuard;
    if ((entry & (kPresent | kSwapped)) == 0) return Page::kAbsent;
    if ((entry & kFileOrShared) != 0) return Page::kFile;
    return (entry & kPresentAndExclusive) == kPresentAndExclusive ? Page::kExclusive : Page::kOtherAnonymous;
  });
  return pages;
}

}  // namespace memninja
