#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memninja/build/runner.hpp"

namespace memninja {

/// The inputs that a command has just reported, if its edge has `deps`. They are taken out of its output or its
/// depfile, and a depfile that cannot be read turns `result` into a failure.
std::optional<std::vector<std::string>> take_reported_deps(const Graph& graph, Disk& disk, const Edge& edge,
                                                           CommandResult& result, bool keep_depfile);

}  // namespace memninja
