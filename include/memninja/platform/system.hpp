#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "memninja/base/units.hpp"

namespace memninja {

/// The cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores();
double load_average();

void change_directory(const std::string& path);
std::string current_directory();
int process_id();
/// Whether `process` is this process's parent, its parent's parent, and so on.
bool is_ancestor(int process);
std::string own_executable();

/// The file that a shell would run for `program`, with symlinks resolved; empty if there is none.
std::string resolve_program(std::string_view program);

/// The limit that `ulimit -v` or `ulimit -d` sets on each process, if any.
std::optional<Bytes> address_space_limit();
/// How many files a process may have open.
int descriptor_limit();
/// Makes a write past `ulimit -f` return an error instead of ending this process. Its children are not affected.
void fail_writes_past_size_limit();
/// The processor time that this thread has used.
Seconds thread_cpu_time();

enum class Stream { kOutput = 1, kError = 2 };
/// Whether the stream is a terminal that understands escape codes.
bool is_capable_terminal(Stream stream);
/// 0 if the width is not known.
int terminal_columns(Stream stream);

/// Asks the kernel to run this thread soon after it wakes, even when jobs keep every core busy.
void ask_for_quick_wakeups();

}  // namespace memninja
