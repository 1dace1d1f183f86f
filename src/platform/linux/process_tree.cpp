// `ProcessTree` from /proc. Memory comes from `statm`, because `smaps_rollup` is a thousand times slower.

#include "memninja/platform/process_tree.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "descriptor.hpp"
#include "memninja/base/format.hpp"
#include "memninja/base/hash.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"
#include "proc_files.hpp"

namespace memninja {

namespace {

/// Below this, neither shared memory nor pages that a fork shares are worth a slower look.
constexpr Bytes kWorthCloserLook = 16 * kMiB;

Bytes kib_field(std::string_view content, std::string_view name) {
  return std::max(kernel_field(content, name), 0LL) * kKiB;
}

/// What measuring needs to know of a process besides its sample.
struct Details {
  int threads = 1;
  bool runs_parents_program = false;
  std::string statm{};
  bool shares_pages = false;
};

/// Returns false if the process has gone, or its figures cannot be read.
bool read_memory(ProcessSample& sample, Details& details, bool with_swap) {
  const pid_t pid = pid_of(sample.id);
  // The size, what is resident, and how much of that is file-backed or shared, in pages.
  details.statm = Descriptor(text("/proc/{}/statm", pid), O_RDONLY).read_short();
  std::string_view fields = details.statm;
  take_until(fields, ' ');
  const auto resident = kernel_number<Bytes>(take_until(fields, ' '));
  const auto mapped = kernel_number<Bytes>(take_until(fields, ' '));
  if (!resident || !mapped) return false;
  sample.resident = *resident * page_size();
  sample.mapped = *mapped * page_size();
  if (sample.mapped > kWorthCloserLook || with_swap) {
    const std::string status = read_process_file(pid, "status");
    sample.mapped = std::max<Bytes>(sample.mapped - kib_field(status, "RssShmem"), 0);
    sample.swapped = kib_field(status, "VmSwap");
  }
  sample.resident -= sample.mapped;
  return true;
}

/// A child that still runs its parent's program shares pages with it, and after vfork all of them.
void count_forked_pages_once(std::vector<ProcessSample>& samples, std::vector<Details>& details) {
  for (std::size_t child = 0; child < samples.size(); ++child) {
    const std::optional<std::size_t> parent = samples[child].parent;
    if (!parent || !details[child].runs_parents_program ||
        std::min(samples[*parent].resident, samples[child].resident) < kWorthCloserLook)
      continue;
    if (details[*parent].statm == details[child].statm) {
      samples[child].resident = 0;
    } else {
      details[*parent].shares_pages = details[child].shares_pages = true;
    }
  }
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const std::string rollup = details[i].shares_pages ? read_process_file(pid_of(samples[i].id), "smaps_rollup") : "";
    if (kernel_field(rollup, "Pss_Anon") >= 0)
      samples[i].resident = kib_field(rollup, "Pss_Anon") + kib_field(rollup, "Pss_Shmem");
  }
}

class LinuxProcessTree final : public ProcessTree {
 public:
  explicit LinuxProcessTree(bool full_scan) : full_scan_(full_scan) {}

  void refresh() override { children_by_parent_.clear(); }

  std::vector<ProcessSample> measure(std::span<const ProcessId> roots, const Filter& leave_out,
                                     Detail detail) override {
    std::vector<ProcessSample> samples;
    std::vector<Details> details;
    const auto add = [&](std::span<const ProcessId> processes, std::optional<std::size_t> parent) {
      for (const ProcessId process : processes) {
        const bool is_left_out = leave_out && leave_out(process, parent);
        ProcessStat stat = is_left_out ? ProcessStat() : read_stat(pid_of(process));
        if (parent && (is_left_out || stat.is_alive())) samples[*parent].has_children = true;
        if (!stat.is_alive()) continue;
        samples.push_back({.id = process,
                           .parent = parent,
                           .birth = stat.birth,
                           .name = std::move(stat.name),
                           .cpu_time = stat.cpu_time,
                           .is_runnable = stat.state == 'R'});
        details.push_back({stat.threads, stat.runs_parents_program});
        if (detail == Detail::kNamesOnly ||
            read_memory(samples.back(), details.back(), detail == Detail::kMemoryAndSwap))
          continue;
        samples.pop_back();
        details.pop_back();
      }
    };
    add(roots, std::nullopt);
    for (std::size_t i = 0; i < samples.size(); ++i)
      add(list_children(pid_of(samples[i].id), details[i].threads == 1), i);
    count_forked_pages_once(samples, details);
    return samples;
  }

  std::vector<ProcessId> children_of(ProcessId process) override { return list_children(pid_of(process), false); }

  std::vector<ProcessId> find(std::string_view name) override {
    std::vector<ProcessId> found;
    for (const pid_t pid : numbered_entries("/proc")) {
      struct stat status{};
      if (::stat(text("/proc/{}", pid).c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
          read_stat(pid).name == name)
        found.push_back(process_with(pid));
    }
    return found;
  }

  std::vector<std::string> arguments(ProcessId process) override {
    const std::string line = read_process_file(pid_of(process), "cmdline");
    const auto words = split(line, std::string_view("\0", 1));
    return {words.begin(), words.end()};
  }

  std::string directory(ProcessId process) override {
    std::error_code error;
    return std::filesystem::read_symlink(text("/proc/{}/cwd", process.value), error);
  }

  // A link's own mode shows how its file was opened. Asking about the file itself could wait for a server, so a FIFO
  // that has a name is known by that, and so is any other file, which one process may be reading as another writes it.
  std::vector<PipeEnd> pipes(ProcessId process) override {
    std::vector<PipeEnd> ends;
    for (const std::string& link : list_directory(text("/proc/{}/fd", process.value))) {
      std::error_code error;
      const std::string name = std::filesystem::read_symlink(link, error);
      struct stat status{};
      if (!error && !name.starts_with("/dev/") && ::lstat(link.c_str(), &status) == 0 &&
          (status.st_mode & S_IRWXU) != S_IRWXU)
        ends.push_back({rapid_hash(name), (status.st_mode & S_IWUSR) != 0});
    }
    return ends;
  }

 private:
  std::vector<ProcessId> list_children(pid_t parent, bool has_one_thread) {
    static const bool kernel_lists_children = ::access("/proc/thread-self/children", R_OK) == 0;
    std::vector<ProcessId> children;
    if (full_scan_ || !kernel_lists_children) {
      if (children_by_parent_.empty()) {
        for (const pid_t pid : numbered_entries("/proc"))
          children_by_parent_[read_stat(pid).parent].push_back(process_with(pid));
      }
      return children_by_parent_[parent];
    }
    // A child is listed under the thread that started it.
    for (const pid_t thread : has_one_thread ? std::vector{parent} : numbered_entries(text("/proc/{}/task", parent))) {
      const std::string listed = read_process_file(parent, text("task/{}/children", thread));
      for (const std::string_view word : split(listed, " \n")) {
        if (const auto child = kernel_number<pid_t>(word)) children.push_back(process_with(*child));
      }
    }
    return children;
  }

  bool full_scan_;
  std::map<pid_t, std::vector<ProcessId>> children_by_parent_;
};

}  // namespace

std::unique_ptr<ProcessTree> make_process_tree(bool full_scan) { return std::make_unique<LinuxProcessTree>(full_scan); }

}  // namespace memninja
