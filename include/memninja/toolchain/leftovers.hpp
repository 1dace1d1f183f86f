// Finds the temporary files of a compiler that was killed.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memninja/base/ids.hpp"
#include "memninja/toolchain/command.hpp"

namespace memninja {

/// The temporary files that a killed compiler had no chance to remove. `processes` are the ids that the job's
/// processes had.
std::vector<std::string> find_leftovers(const CommandInfo& command, std::string_view output,
                                        std::span<const ProcessId> processes);

}  // namespace memninja
