// Reads the files that /proc has for each process.

#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "descriptor.hpp"
#include "memninja/base/ids.hpp"
#include "memninja/base/units.hpp"

namespace memninja {

inline pid_t pid_of(ProcessId process) { return static_cast<pid_t>(process.value); }
inline ProcessId process_with(pid_t pid) { return ProcessId::at(static_cast<std::size_t>(pid)); }

Bytes page_size();
/// `size`, rounded up.
inline std::size_t whole_pages(std::size_t size) { return (size + page_size() - 1) / page_size() * page_size(); }
std::string read_process_file(pid_t pid, std::string_view name);
/// The entries of a directory whose names are numbers.
std::vector<pid_t> numbered_entries(const std::string& directory);

/// What /proc/PID/stat says; see proc(5). `state` is 0 if the process is gone.
struct ProcessStat {
  std::string name{};
  char state = 0;
  pid_t parent = 0;
  /// It was forked and has not called exec since.
  bool runs_parents_program = false;
  Seconds cpu_time = 0;
  int threads = 0;
  std::uint64_t birth = 0;
  std::uint64_t address_space = 0;
  std::uint64_t stack_start = 0;
  /// Where it last ran.
  int core = 0;

  /// A main thread that has exited is a zombie too, while the others go on.
  [[nodiscard]] bool is_alive() const { return state != 0 && state != 'X' && (state != 'Z' || threads > 1); }
};
ProcessStat read_stat(pid_t pid);

/// The system call that a thread is in, by /proc/PID/syscall.
struct ShownCall {
  long number = 0;
  std::uint64_t first_argument = 0;
};
/// Nothing if the thread runs, or is in no call.
std::optional<ShownCall> read_call(pid_t thread);

/// Whether it has a seccomp filter that this process lacks. That could kill it for a call that it never makes itself.
bool has_own_seccomp_filter(pid_t thread);

}  // namespace memninja
