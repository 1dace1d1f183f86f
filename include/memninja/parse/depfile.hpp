// Parses the Makefile fragments in which compilers list their inputs.

#pragma once

#include <string_view>
#include <vector>

#include "memninja/base/buffer.hpp"

namespace memninja {

/// The names in a Makefile-style dependency file, without repeats and not yet canonical.
struct Depfile {
  Buffer storage;
  std::vector<std::string_view> outputs{};
  std::vector<std::string_view> inputs{};
};

Depfile parse_depfile(std::string_view content);

}  // namespace memninja
