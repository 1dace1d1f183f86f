#include "memninja/os/process_tree.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "memninja/base/format.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/os/descriptor.hpp"
#include "memninja/os/disk.hpp"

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

TreeUsage ProcessTable::measure(std::vector<int> roots, std::span<const int> excluded, bool with_swap) {
  static const Bytes page_size = ::sysconf(_SC_PAGESIZE);
  TreeUsage usage;
  Bytes most = -1;
  while (!roots.empty()) {
    const int process = roots.back();
    roots.pop_back();
    if (std::ranges::find(excluded, process) != excluded.end()) {
      usage.met_excluded = true;
      continue;
    }
    // Size, resident and shared pages. Resident less shared is RssAnon, at half the cost of `status`.
    const std::string statm = read_process_file(process, "statm");
    std::string_view fields = statm;
    take_until(fields, ' ');
    const Bytes resident = leading_number<Bytes>(take_until(fields, ' ')) * page_size;
    const Bytes shared = leading_number<Bytes>(fields) * page_size;
    if (statm.empty()) continue;
    usage.processes.push_back(process);
    usage.resident += resident - shared;
    usage.mapped = std::max(usage.mapped, shared);
    if (with_swap) usage.swapped += std::max(kernel_field(read_process_file(process, "status"), "VmSwap"), 0LL) * kKiB;
    if (resident - shared > most) {
      most = resident - shared;
      usage.heaviest = process;
    }
    const std::vector<int> children = children_of(process);
    roots.insert(roots.end(), children.begin(), children.end());
  }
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
