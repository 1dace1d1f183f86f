// Reads the files that /proc has for each process, and names processes by them.

#include "proc_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptor.hpp"
#include "memninja/base/format.hpp"
#include "memninja/base/hash.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"
#include "memninja/platform/process_tree.hpp"

namespace memninja {

namespace {

/// Stands for this boot of this machine, and for the namespace in which process ids count.
const std::string& id_space() {
  static const std::string name = [] {
    struct stat ids{};
    ::stat("/proc/self/ns/pid", &ids);
    return text("{:016x}", rapid_hash(text("{} {}", read_kernel_file("/proc/sys/kernel/random/boot_id"), ids.st_ino)));
  }();
  return name;
}

}  // namespace

Bytes page_size() {
  static const Bytes size = ::sysconf(_SC_PAGESIZE);
  return size;
}

std::string read_process_file(pid_t pid, std::string_view name) {
  return read_kernel_file(text("/proc/{}/{}", pid, name));
}

std::vector<pid_t> numbered_entries(const std::string& directory) {
  std::vector<pid_t> numbers;
  for (const std::string& path : list_directory(directory)) {
    if (const auto number = parse_number<pid_t>(file_name(path))) numbers.push_back(*number);
  }
  return numbers;
}

ProcessStat read_stat(pid_t pid) {
  constexpr std::uint64_t kForkedWithoutExec = 0x40;
  static const auto ticks_per_second = static_cast<double>(::sysconf(_SC_CLK_TCK));
  // `PID (NAME) STATE PARENT ...`, where the name may hold anything.
  const std::string line = Descriptor(text("/proc/{}/stat", pid), O_RDONLY).read_short();
  const std::size_t name_start = line.find('(') + 1;
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string::npos) return {};
  const auto fields = split(std::string_view(line).substr(name_end + 1), " ");
  if (fields.size() < 37) return {};
  bool is_readable = true;
  // proc(5) counts from 1, and the state is its third field.
  const auto field = [&](std::size_t place) {
    const auto number = kernel_number<std::uint64_t>(fields[place - 3]);
    is_readable = is_readable && number;
    return number.value_or(0);
  };
  ProcessStat stat{.name = line.substr(name_start, name_end - name_start),
                   .state = fields[0][0],
                   .parent = static_cast<pid_t>(field(4)),
                   .runs_parents_program = (field(9) & kForkedWithoutExec) != 0,
                   .cpu_time = static_cast<double>(field(14)) / ticks_per_second,
                   .threads = static_cast<int>(field(20)),
                   .birth = field(22),
                   .address_space = field(23),
                   .stack_start = field(28),
                   .core = static_cast<int>(field(39))};
  return is_readable ? stat : ProcessStat();
}

// The line is `running`, or -1 and two addresses, or the call's number and its arguments.
std::optional<ShownCall> read_call(pid_t thread) {
  const std::string line = Descriptor(text("/proc/{}/syscall", thread), O_RDONLY).read_short();
  const auto words = split(line, " ");
  if (words.size() < 7 || !words[1].starts_with("0x")) return std::nullopt;
  const auto number = kernel_number<long>(words[0]);
  const auto argument = kernel_number<std::uint64_t>(words[1].substr(2), 16);
  return number && argument ? std::optional(ShownCall{*number, *argument}) : std::nullopt;
}

bool has_own_seccomp_filter(pid_t thread) {
  static const std::string own = read_kernel_file("/proc/self/status");
  const std::string status = read_process_file(thread, "status");
  return std::ranges::any_of(std::array{"Seccomp", "Seccomp_filters"}, [&](const char* name) {
    const long long theirs = kernel_field(status, name);
    return theirs != 0 && theirs != kernel_field(own, name);
  });
}

ProcessId own_process() { return process_with(::getpid()); }

std::vector<ProcessId> process_and_ancestors(ProcessId process) {
  std::vector<ProcessId> chain;
  for (pid_t id = pid_of(process); id > 0; id = read_stat(id).parent) chain.push_back(process_with(id));
  return chain;
}

bool is_ancestor(ProcessId process) {
  return std::ranges::count(process_and_ancestors(process_with(::getppid())), process) > 0;
}

std::string unique_name_of(ProcessId process) {
  return text("{}-{}-{}", id_space(), process.value, read_stat(pid_of(process)).birth);
}

std::optional<bool> is_running(std::string_view unique_name) {
  if (take_until(unique_name, '-') != id_space()) return std::nullopt;
  const ProcessStat stat = read_stat(leading_number<pid_t>(take_until(unique_name, '-')));
  const auto birth = leading_number<std::uint64_t>(unique_name);
  // Without /proc, no process has a birth.
  return birth == 0 ? std::nullopt : std::optional(stat.is_alive() && stat.birth == birth);
}

}  // namespace memninja
