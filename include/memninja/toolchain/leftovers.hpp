#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memninja/toolchain/command.hpp"

namespace memninja {

/// The temporary files that a killed compiler had no chance to remove. `processes` are the ids that the job's
/// processes had.
std::vector<std::string> find_leftovers(const CommandInfo& command, std::string_view output,
                                        std::span<const int> processes);

}  // namespace memninja
