#pragma once

#include <map>
#include <string>

#include "memninja/record/run_folder.hpp"

namespace memninja {

using Variables = std::map<std::string, std::string>;

/// The variables that put memninja in ninja's place for a command and all that it starts.
struct Interception {
  Variables variables;
  /// Why a ninja that is not found through PATH would be missed; empty if it is proven that it would not.
  std::string trouble;
};

/// Sets up the files that this needs in a private directory, where they stay, because CMake remembers their paths.
Interception prepare_interception(const RunFolder& folder);

}  // namespace memninja
