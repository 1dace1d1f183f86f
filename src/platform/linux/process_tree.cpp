#include "memninja/platform/process_tree.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "memninja/base/format.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/descriptor.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

namespace {

std::vector<int> numbered_entries(const std::string& directory) {
  std::vector<int> numbers;
  for (const std::string& path : list_directory(directory)) {
    if (const auto number = parse_number<int>(file_name(path))) numbers.push_back(*number);
  }
  return numbers;
}

std::string read_process_file(int process, std::string_view name) {
  return read_kernel_file(text("/proc/{}/{}", process, name));
}

/// Below this, neither shared memory nor pages that a fork shares are worth a slower look.
constexpr Bytes kWorthALook = 16 * kMiB;

struct Footprint {
  int process = 0;
  /// Its parent's place in the list, if that is in it.
  std::optional<std::size_t> parent{};
  std::string statm{};
  Bytes held = 0;
  Bytes mapped = 0;
  Bytes code = 0;
  bool shares_pages = false;

  /// Size, resident, file-backed or shared, and code, in pages. It costs half as much as `status`.
  bool read() {
    static const Bytes page_size = ::sysconf(_SC_PAGESIZE);
    statm = read_process_file(process, "statm");
    std::string_view fields = statm;
    const auto next = [&] { return leading_number<Bytes>(take_until(fields, ' ')) * page_size; };
    next();
    held = next();
    mapped = next();
    code = next();
    if (mapped > kWorthALook)
      mapped -= std::max(kernel_field(read_process_file(process, "status"), "RssShmem"), 0LL) * kKiB;
    held -= mapped;
    return !statm.empty();
  }

  /// Divides each page among the processes that have it. That takes milliseconds.
  void read_own_share() {
    const std::string rollup = read_process_file(process, "smaps_rollup");
    if (kernel_field(rollup, "Pss_Anon") >= 0)
      held = (kernel_field(rollup, "Pss_Anon") + kernel_field(rollup, "Pss_Shmem")) * kKiB;
  }
};

/// A child that still runs its parent's program shares pages with it, and after vfork all of them.
void discount_forks(std::vector<Footprint>& tree) {
  for (Footprint& child : tree) {
    Footprint* parent = child.parent ? &tree[*child.parent] : nullptr;
    if (parent == nullptr || parent->code != child.code || std::min(parent->held, child.held) < kWorthALook) continue;
    if (parent->statm == child.statm) {
      child.held = 0;
    } else {
      parent->shares_pages = child.shares_pages = true;
    }
  }
  for (Footprint& each : tree) {
    if (each.shares_pages) each.read_own_share();
  }
}

}  // namespace

ProcessTable::Source ProcessTable::best_source() {
  static const bool has_lists = ::access("/proc/thread-self/children", R_OK) == 0;
  return has_lists ? Source::kChildLists : Source::kFullScan;
}

std::vector<int> ProcessTable::children_of(int process) {
  std::vector<int> children;
  if (source_ == Source::kFullScan) {
    if (!scanned_) {
      scanned_.emplace();
      for (const int other : numbered_entries("/proc")) scanned_->emplace(parent_of(other), other);
    }
    for (auto [child, end] = scanned_->equal_range(process); child != end; ++child) children.push_back(child->second);
    return children;
  }
  // A child is listed under the thread that started it. The directory has two links, and one for each thread.
  const std::string tasks = text("/proc/{}/task", process);
  struct stat status {};
  if (::stat(tasks.c_str(), &status) != 0) return children;
  for (const int thread : status.st_nlink == 3 ? std::vector{process} : numbered_entries(tasks)) {
    const std::string listed = read_kernel_file(text("{}/{}/children", tasks, thread));
    for (const std::string_view child : split(listed, " \n")) children.push_back(leading_number<int>(child));
  }
  return children;
}

TreeUsage ProcessTable::measure(const std::vector<int>& roots, std::span<const int> excluded, bool with_swap) {
  TreeUsage usage;
  std::vector<Footprint> tree;
  const auto add = [&](const std::vector<int>& processes, std::optional<std::size_t> parent) {
    for (const int process : processes) {
      const bool is_excluded = std::ranges::find(excluded, process) != excluded.end();
      if (is_excluded) usage.left_out.push_back(process);
      if (Footprint found{process, parent}; !is_excluded && found.read()) tree.push_back(std::move(found));
    }
  };
  add(roots, std::nullopt);
  for (std::size_t i = 0; i < tree.size(); ++i) add(children_of(tree[i].process), i);
  discount_forks(tree);

  for (const Footprint& each : tree) {
    usage.processes.push_back(each.process);
    usage.resident += each.held;
    usage.mapped = std::max(usage.mapped, each.mapped);
    if (with_swap)
      usage.swapped += std::max(kernel_field(read_process_file(each.process, "status"), "VmSwap"), 0LL) * kKiB;
  }
  if (!tree.empty()) usage.heaviest = std::ranges::max_element(tree, {}, &Footprint::held)->process;
  return usage;
}

int parent_of(int process) {
  // `PID (NAME) STATE PARENT ...`, where the name may hold anything.
  const std::string stat = read_process_file(process, "stat");
  const std::size_t name_end = stat.rfind(')');
  return name_end == std::string::npos || name_end + 4 > stat.size()
             ? 0
             : leading_number<int>(std::string_view(stat).substr(name_end + 4));
}

std::string process_name(int process) { return std::string(trim(read_process_file(process, "comm"))); }

std::vector<std::string> process_arguments(int process) {
  const std::string line = read_process_file(process, "cmdline");
  const auto words = split(line, std::string_view("\0", 1));
  return {words.begin(), words.end()};
}

std::string process_directory(int process) {
  std::error_code error;
  return std::filesystem::read_symlink(text("/proc/{}/cwd", process), error);
}

std::vector<int> find_processes(std::string_view name) {
  std::vector<int> found = numbered_entries("/proc");
  std::erase_if(found, [&](int process) {
    struct stat status {};
    return ::stat(text("/proc/{}", process).c_str(), &status) != 0 || status.st_uid != ::geteuid() ||
           process_name(process) != name;
  });
  return found;
}

}  // namespace memninja
