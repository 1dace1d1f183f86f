// What makes each stage of a compile need less memory.

#pragma once

#include <string>

#include "memninja/toolchain/command.hpp"

namespace memninja {

/// A phrase such as `leave out -g, or split the file`. It names only what bears on `stage`, which is a program such as
/// `ptxas`, and what the command's flags leave open.
std::string how_to_need_less(std::string_view stage, const CommandInfo& command);

}  // namespace memninja
