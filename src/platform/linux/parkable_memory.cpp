// Decides which pages of a process are safe to take away.

#include "parkable_memory.hpp"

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

/// Each dropped range costs a remote call.
constexpr std::size_t kFewestDroppedPages = 8;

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

}  // namespace

bool lends_pages(pid_t process, const std::vector<Mapping>& mappings) {
  return kernel_field(read_process_file(process, "status"), "VmPin") > 0 || has_file_that_uses_pages(process) ||
         std::ranges::any_of(mappings, names_user_of_pages, &Mapping::name);
}

bool is_safe_to_move(pid_t process) {
  const std::string status = read_process_file(process, "status");
  const std::string own = read_kernel_file("/proc/self/status");
  // A seccomp filter of its own could kill it for the remote call.
  for (const char* field : {"Seccomp", "Seccomp_filters"}) {
    if (kernel_field(status, field) > kernel_field(own, field)) return false;
  }
  const std::vector<ProcessId> children = make_process_tree()->children_of(process_with(process));
  return !shares_memory_with_parent(process) && std::ranges::none_of(children, shares_memory_with_parent, pid_of);
}

std::optional<ParkableMemory> ParkableMemory::find(pid_t process, std::vector<Range> kept) {
  const std::vector<Mapping> mappings = Mapping::all_of(process, Mapping::Detail::kUsage);
  if (!is_safe_to_move(process) || lends_pages(process, mappings)) return std::nullopt;
  ParkableMemory memory(process, std::move(kept));
  for (const Mapping& mapping : mappings) {
    if (!mapping.has_file && mapping.has_movable_pages())
      std::ranges::copy(mapping.pieces(), std::back_inserter(memory.pieces_));
  }
  return memory;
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
    const Range here{piece.start + i * page, piece.start + (i + 1) * page};
    if (entries[i] == PageMap::Page::kAbsent) continue;
    const bool is_kept = std::ranges::any_of(kept_, [&](Range kept) { return kept.overlaps(here); });
    // Dropping a page that a fork shares frees nothing, and putting it back would double it.
    if (is_kept || entries[i] != PageMap::Page::kExclusive) {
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
