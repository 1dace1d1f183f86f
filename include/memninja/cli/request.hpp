// Reads memninja's command line and environment.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memninja/base/build_options.hpp"

namespace memninja {

/// What the command line and the environment ask for.
struct Request {
  /// Set if all that was asked for has been printed: the version, the usage or a list.
  std::optional<int> exit_code{};

  std::optional<std::string> directory{};
  std::string manifest = "build.ninja";
  std::optional<std::string> tool{};
  /// The targets, or the tool's arguments.
  std::vector<std::string> operands{};
  bool wants_statistics = false;

  BuildOptions options{};
};

Request read_request(std::span<const std::string> arguments);

}  // namespace memninja
