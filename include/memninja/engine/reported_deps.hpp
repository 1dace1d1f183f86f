// Collects the inputs that a command reports in its depfile or its output.

#pragma once

#include <forward_list>
#include <optional>
#include <string>
#include <vector>

#include "memninja/engine/runner.hpp"

namespace memninja {

/// Canonical paths, and the memory that they are in.
struct ReportedDeps {
  std::vector<std::string_view> paths{};
  Buffer depfile{};
  std::forward_list<std::string> rewritten{};
};

/// The inputs that a command has just reported, if its edge has `deps`. They are taken out of its output or its
/// depfile, and a depfile that cannot be read turns `result` into a failure.
std::optional<ReportedDeps> take_reported_deps(const Graph& graph, Disk& disk, const Edge& edge, CommandResult& result,
                                               bool keep_depfile);

}  // namespace memninja
