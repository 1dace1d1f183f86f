// Looks at processes: who they are, whose children, and how much memory they hold.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memninja/base/ids.hpp"
#include "memninja/base/units.hpp"

namespace memninja {

struct ProcessSample {
  static constexpr std::size_t kShortestCutName = 15;

  ProcessId id{};
  /// Its parent's place in the same list; none for a root.
  std::optional<std::size_t> parent{};
  /// Differs between two processes that have had the same id.
  std::uint64_t birth = 0;
  /// The system may have cut it short if it has `kShortestCutName` bytes.
  std::string name{};
  /// Anonymous and shared memory only, since the kernel can drop the rest.
  Bytes resident = 0;
  Bytes swapped = 0;
  /// File-backed memory, which is mostly code.
  Bytes mapped = 0;
  /// In its own code, so not the kernel's time for reading its pages back.
  Seconds cpu_time = 0;
  /// Those that were left out count too.
  bool has_children = false;
  /// What it counts for under a limit on commit; 0 where there is none.
  Bytes committed = 0;
  /// It runs, or waits for a core. Not every system says.
  bool is_runnable = false;
};

struct PipeEnd {
  /// The same for both ends.
  std::uint64_t pipe = 0;
  bool is_written = false;
};

class ProcessTree {
 public:
  /// Says whether to leave out a process and all below it. `parent` is as in `ProcessSample`.
  using Filter = std::function<bool(ProcessId, std::optional<std::size_t> parent)>;

  enum class Detail { kNamesOnly, kMemory, kMemoryAndSwap };

  virtual ~ProcessTree() = default;

  /// Call it before each series of the calls below, which may share work.
  virtual void refresh() = 0;
  /// The live processes among `roots` and their descendants, each after its parent.
  virtual std::vector<ProcessSample> measure(std::span<const ProcessId> roots, const Filter& leave_out,
                                             Detail detail) = 0;
  /// `process` without its descendants; all zeros if it is gone.
  ProcessSample measure_alone(ProcessId process) {
    const auto samples =
        measure({&process, 1}, [&](ProcessId other, auto /*parent*/) { return other != process; }, Detail::kMemory);
    return samples.empty() ? ProcessSample() : samples.front();
  }
  virtual std::vector<ProcessId> children_of(ProcessId process) = 0;
  /// This user's processes of that name.
  virtual std::vector<ProcessId> find(std::string_view name) = 0;
  // These are empty if the process is gone.
  virtual std::vector<std::string> arguments(ProcessId process) = 0;
  virtual std::string directory(ProcessId process) = 0;
  virtual std::vector<PipeEnd> pipes(ProcessId process) = 0;
};

/// Some kernels list no children. `full_scan` forces what is done there: asking every process for its parent.
std::unique_ptr<ProcessTree> make_process_tree(bool full_scan = false);

ProcessId own_process();
/// `process`, its parent, that one's parent, and so on.
std::vector<ProcessId> process_and_ancestors(ProcessId process);
/// Whether `process` is this process's parent, its parent's parent, and so on.
bool is_ancestor(ProcessId process);

/// A name, fit for a file, that no other process has had or will have on any machine.
std::string unique_name_of(ProcessId process);
/// Whether the process with that unique name runs. Nothing if it belongs to another machine, boot or container.
std::optional<bool> is_running(std::string_view unique_name);

}  // namespace memninja
