// Facts about this process and its machine.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "memninja/base/units.hpp"

namespace memninja {

/// The cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores();
double load_average();
/// How many threads on the machine run or wait for a core right now.
int runnable_threads();

void change_directory(const std::string& path);
std::string current_directory();
std::string own_executable();
/// Such as `x86_64`.
std::string machine_architecture();

/// The file that a shell would run for `program`; empty if there is none.
std::string find_program(std::string_view program);
/// The same with symlinks resolved.
std::string resolve_program(std::string_view program);

/// Takes it out of this process's environment. No other thread may exist yet.
void remove_variable(const char* name);

/// The limit that `ulimit -v` or `ulimit -d` sets on each process, if any.
std::optional<Bytes> address_space_limit();
/// How many files a process may have open.
int open_file_limit();
/// How many more processes and threads `ulimit -u` and the cgroups allow, but at most `wanted`.
int room_for_processes(int wanted);
/// Makes a write past `ulimit -f` return an error instead of ending this process. Its children are not affected.
void fail_writes_past_size_limit();
/// The processor time that this thread has used.
Seconds thread_cpu_time();

/// Asks the kernel to run this thread soon after it wakes, even when jobs keep every core busy.
void ask_for_quick_wakeups();

}  // namespace memninja
