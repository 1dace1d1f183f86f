#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memninja/base/units.hpp"

namespace memninja {

/// The memory of some processes and all of their descendants.
struct TreeUsage {
  Bytes resident = 0;  ///< Anonymous and shared memory only, since the kernel can drop the rest.
  Bytes swapped = 0;
  /// The most file-backed memory, mostly code, that one process has mapped in.
  Bytes mapped = 0;
  int heaviest = 0;
  std::vector<int> processes{};
  /// The processes that the walk met and was told to leave out.
  std::vector<int> left_out{};
};

/// One look at the machine's processes.
class ProcessTable {
 public:
  /// Kernels without CONFIG_PROC_CHILDREN list no children, and every process must be asked for its parent.
  enum class Source { kChildLists, kFullScan };
  static Source best_source();

  explicit ProcessTable(Source source = best_source()) : source_(source) {}

  /// Leaves out each of `excluded` with all below it.
  TreeUsage measure(const std::vector<int>& roots, std::span<const int> excluded = {}, bool with_swap = false);
  std::vector<int> children_of(int process);

 private:
  Source source_;
  std::optional<std::multimap<int, int>> scanned_;
};

/// 0 if the process is gone.
int parent_of(int process);
std::string process_name(int process);
std::vector<std::string> process_arguments(int process);
std::string process_directory(int process);
/// This user's processes of that name.
std::vector<int> find_processes(std::string_view name);

}  // namespace memninja
