// Tells from a failed command's status and output whether memory was the cause.

#pragma once

#include <string_view>

#include "memninja/platform/exit_status.hpp"
#include "memninja/toolchain/command.hpp"

namespace memninja {

enum class FailureCause {
  kOwnFault,   ///< A real error, which a retry would only repeat.
  kKilled,     ///< By the kernel, earlyoom or a sandbox.
  kRefused,    ///< An allocation failed.
  kUnclear,    ///< It crashed in a way that, on Windows, both a bug and a failed allocation cause.
  kNoProcess,  ///< The system had no room for another process.
};

/// Why a command failed. A cause other than `kOwnFault` does not mean that the command is safe to run again.
/// `kernel_killed` says whether the kernel counted an out-of-memory kill while it ran.
FailureCause find_failure_cause(const CommandInfo& command, const ExitStatus& status, std::string_view output,
                                bool kernel_killed);

/// The line of a failed command's output that says best what is wrong.
std::string first_error(std::string_view output, const ExitStatus& status);

}  // namespace memninja
