// Decides which pages of a process are safe to take away.

#include "parkable_memory.hpp"

#include <linux/kcmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "../proc_files.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"
#include "memninja/platform/process_tree.hpp"

namespace memninja {

namespace {

/// Each dropped range costs remote calls.
constexpr std::size_t kFewestDroppedPages = 8;

void check_user_of_pages(std::string_view path) {
  if (contains_any(path, {"[io_uring]", "[userfaultfd]", "/[aio]"}) ||
      starts_with_any(path, {"/dev/nvidia", "/dev/dri/", "/dev/kfd", "/dev/dxg", "/dev/infiniband/", "/dev/vfio/",
                             "/dev/kvm", "/dev/accel", "/dev/knem", "/dev/xpmem"}))
    fail("it uses {}, which may reach into its memory", printable(path));
}

/// The kernel does not show who reads a process. Those that do so to pass messages agree on it through shared memory,
/// and most use one of these libraries. A named semaphore is no sign of that.
bool suggests_other_readers(const Mapping& mapping) {
  const bool is_meeting_place = !mapping.is_private && (mapping.protection & PROT_WRITE) != 0 &&
                                starts_with_any(mapping.name, {"/dev/shm/", "/SYSV"}) &&
                                !mapping.name.starts_with("/dev/shm/sem.");
  return is_meeting_place || starts_with_any(file_name(mapping.name),
                                             {"libmpi.", "libmpi_", "libmpich", "libucp.", "libfabric.", "libpsm2."});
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

}  // namespace

void check_that_it_is_alone(pid_t process) {
  if (!read_stat(process).is_alive()) fail("it has ended");
  if (has_own_seccomp_filter(process)) fail("it has a seccomp filter of its own");
  const std::vector<ProcessId> children = make_process_tree()->children_of(process_with(process));
  if (shares_memory_with_parent(process) || std::ranges::any_of(children, shares_memory_with_parent, pid_of))
    fail("it shares its memory with another process");
}

void check_that_it_lends_no_pages(pid_t thread, const std::vector<Mapping>& mappings) {
  const long long pinned = kernel_field(read_process_file(thread, "status"), "VmPin");
  if (pinned != 0) throw Error(pinned > 0 ? "it has pinned pages" : "the kernel does not show its pinned pages");
  for (const std::string& link : list_directory(text("/proc/{}/fd", thread))) {
    std::error_code error;
    check_user_of_pages(std::filesystem::read_symlink(link, error).native());
  }
  for (const Mapping& mapping : mappings) {
    check_user_of_pages(mapping.name);
    if (suggests_other_readers(mapping))
      fail("it uses {}, so other processes may read its memory", printable(file_name(mapping.name)));
  }
}

ParkableMemory::ParkableMemory(pid_t thread, Range kept) : page_map_(thread) {
  std::vector<Mapping> mappings = Mapping::all_of(thread, Mapping::Detail::kUsage);
  check_that_it_lends_no_pages(thread, mappings);
  std::stable_partition(mappings.begin(), mappings.end(), [](const Mapping& mapping) { return mapping.has_file; });
  const Range before{0, kept.start / page_size() * page_size()};
  const Range after{whole_pages(kept.end), UINT64_MAX};
  for (const Mapping& mapping : mappings) {
    if (!mapping.has_movable_pages()) continue;
    for (const Range piece : mapping.pieces()) {
      for (const Range side : {before, after}) {
        if (piece.overlaps(side)) pieces_.push_back({piece.within(side), mapping.protection});
      }
    }
  }
}

ParkableMemory::Pages ParkableMemory::pages_in(Range piece) const {
  const auto page = static_cast<std::uint64_t>(page_size());
  const std::vector<PageMap::Page> entries = page_map_.read(piece);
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
    if (entries[i] == PageMap::Page::kExclusive) {
      extend(runs, {piece.start + i * page, piece.start + (i + 1) * page});
      ++count;
    } else if (entries[i] != PageMap::Page::kAbsent && entries[i] != PageMap::Page::kFile) {
      // Dropping a page that a fork shares frees nothing, and putting it back would double it.
      close_range();
    }
  }
  close_range();
  return pages;
}

}  // namespace memninja
