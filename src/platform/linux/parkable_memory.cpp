// Reads /proc/PID/smaps and pagemap; see proc(5) and the kernel's admin guide on pagemap.

#include "parkable_memory.hpp"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "memninja/base/format.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"
#include "memninja/platform/process_tree.hpp"
#include "proc_files.hpp"

namespace memninja {

namespace {

constexpr std::uint64_t kPresent = 1ULL << 63;
constexpr std::uint64_t kSwapped = 1ULL << 62;
constexpr std::uint64_t kFileOrShared = 1ULL << 61;
/// Dropping a page that a fork shares frees nothing, and putting it back would double it.
constexpr std::uint64_t kExclusive = 1ULL << 56;
/// Each dropped range costs a remote call.
constexpr std::size_t kFewestDroppedPages = 8;
/// Sanitizers and some runtimes reserve terabytes, whose page map would take too long to read.
constexpr Bytes kMostEmptySpace = 16 * kGiB;

/// Devices, asynchronous I/O and userfaultfd use a process's pages while it is stopped.
bool names_user_of_pages(std::string_view path) {
  return contains_any(path, {"[io_uring]", "[userfaultfd]", "/[aio]"}) ||
         starts_with_any(path, {"/dev/nvidia", "/dev/dri/", "/dev/kfd", "/dev/dxg", "/dev/infiniband/", "/dev/vfio/",
                                "/dev/kvm", "/dev/accel"});
}

bool has_file_that_uses_pages(pid_t process) {
  return std::ranges::any_of(list_directory(text("/proc/{}/fd", process)), [](const std::string& link) {
    std::error_code error;
    return names_user_of_pages(std::filesystem::read_symlink(link, error).native());
  });
}

/// After vfork or a bare clone, two processes have one memory. Without kcmp, any fork is taken to be such a case.
bool shares_memory_with_parent(pid_t child) {
  const ProcessStat stat = read_stat(child);
  if (!stat.is_alive() || !stat.runs_parents_program) return false;
  const long order = kernel_field(read_kernel_file("/proc/self/status"), "Seccomp") > 0
                         ? -1
                         : ::syscall(SYS_kcmp, child, stat.parent, KCMP_VM, 0, 0);
  return order == 0 || (order < 0 && read_stat(stat.parent).stack_start == stat.stack_start);
}

bool is_safe_to_park(pid_t process) {
  const std::string status = read_process_file(process, "status");
  const std::string own = read_kernel_file("/proc/self/status");
  // A seccomp filter of its own could kill it for the remote call.
  for (const char* field : {"Seccomp", "Seccomp_filters"}) {
    if (kernel_field(status, field) > kernel_field(own, field)) return false;
  }
  const std::vector<ProcessId> children = make_process_tree()->children_of(process_with(process));
  return kernel_field(status, "VmPin") <= 0 && !has_file_that_uses_pages(process) &&
         !shares_memory_with_parent(process) && std::ranges::none_of(children, shares_memory_with_parent, pid_of);
}

void extend(std::vector<Range>& runs, Range page) {
  if (!runs.empty() && runs.back().end == page.start) {
    runs.back().end = page.end;
  } else {
    runs.push_back(page);
  }
}

}  // namespace

std::optional<ParkableMemory> ParkableMemory::find(pid_t process, std::vector<Range> kept) {
  ParkableMemory memory;
  memory.pagemap_ = Descriptor(text("/proc/{}/pagemap", process), O_RDONLY);
  memory.kept_ = std::move(kept);
  if (!memory.pagemap_ || !is_safe_to_park(process) || !memory.read_mappings(process)) return std::nullopt;
  return memory;
}

// Each mapping is a line `START-END PERMISSIONS OFFSET DEVICE INODE [NAME]`, then fields, the last of them `VmFlags`.
bool ParkableMemory::read_mappings(pid_t process) {
  const std::string smaps = read_process_file(process, "smaps");
  for (std::string_view rest = smaps; contains(rest, "VmFlags:");) {
    const auto words = split(take_until(rest, '\n'), " ");
    const std::string_view fields = rest.substr(0, rest.find("VmFlags:"));
    rest.remove_prefix(fields.size());
    const std::string_view flags = take_until(rest, '\n');
    if (words.size() < 5) return false;
    const std::string_view name = words.size() > 5 ? words[5] : "";
    const Range range{leading_number<std::uint64_t>(words[0], 16),
                      leading_number<std::uint64_t>(words[0].substr(words[0].find('-') + 1), 16)};
    if (name == "[vdso]") vdso_ = range;
    if (names_user_of_pages(name)) return false;

    const Bytes resident = kernel_field(fields, "Rss") * kKiB;
    // The stack holds the command line, which other programs read. The flags stand for locked pages, hugetlb,
    // userfaultfd, shadow stacks and pages that the kernel may drop by itself.
    if (words[1] != "rw-p" || words[4] != "0" || name == "[stack]" || resident <= 0 ||
        static_cast<Bytes>(range.size()) > resident + kMostEmptySpace ||
        contains_any(flags, {" lo", " ht", " um", " uw", " ss", " dp"}))
      continue;
    for (std::uint64_t start = range.start; start < range.end; start = pieces_.back().end)
      pieces_.push_back({start, std::min<std::uint64_t>((start / kPieceSize + 1) * kPieceSize, range.end)});
  }
  return vdso_.size() > 0;
}

ParkableMemory::Pages ParkableMemory::pages_in(Range piece) const {
  const auto page = static_cast<std::uint64_t>(page_size());
  std::vector<std::uint64_t> entries(piece.size() / page);
  const auto size = static_cast<ssize_t>(entries.size() * sizeof entries[0]);
  if (::pread(pagemap_.get(), entries.data(), size, static_cast<off_t>(piece.start / page * sizeof entries[0])) != size)
    return {};

  Pages pages;
  std::vector<Range> runs;
  std::size_t count = 0;
  const auto close_range = [&] {
    if (count >= kFewestDroppedPages) {
      pages.saved.insert(pages.saved.end(), runs.begin(), runs.end());
      pages.dropped.push_back({runs.front().start, runs.back().end});
    }
    runs.clear();
    count = 0;
  };
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Range here{piece.start + i * page, piece.start + (i + 1) * page};
    if ((entries[i] & (kPresent | kSwapped)) == 0) continue;
    const bool is_kept =
        std::ranges::any_of(kept_, [&](Range kept) { return kept.start < here.end && here.start < kept.end; });
    if (is_kept || (entries[i] & (kPresent | kFileOrShared | kExclusive)) != (kPresent | kExclusive)) {
      close_range();
    } else {
      extend(runs, here);
      ++count;
    }
  }
  close_range();
  return pages;
}

}  // namespace memninja
