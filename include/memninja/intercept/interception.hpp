// Puts memninja in ninja's place for a command and all that it starts.

#pragma once

#include <string>

#include "memninja/platform/foreground_command.hpp"

namespace memninja {

struct Interception {
  Variables variables;
  /// Why a ninja that is not found through PATH would be missed; empty if it is proven that it would not.
  std::string trouble;
};

/// Sets up the files that this needs in a private directory. They stay there, because CMake remembers their paths.
Interception prepare_interception();

}  // namespace memninja
