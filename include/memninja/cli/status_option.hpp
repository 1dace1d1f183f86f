// Reads the format of `--status`.

#pragma once

#include <string>
#include <vector>

namespace memninja {

/// Returns the value for `BuildOptions::status`. Throws for a bad escape or an unknown variable.
std::vector<std::string> read_status_option(std::string_view format);

}  // namespace memninja
