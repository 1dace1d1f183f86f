// Finds the nodes that names on the command line stand for.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "memninja/engine/workspace.hpp"

namespace memninja {

/// The node that a name on the command line stands for, which may end in `^`. Throws if there is none.
/// `deps` may be null.
NodeId find_target(Graph& graph, const DepsLog* deps, std::string_view name);

/// The nodes for `names`, or the default targets if there are none.
std::vector<NodeId> find_targets(Graph& graph, const DepsLog* deps, std::span<const std::string> names);

}  // namespace memninja
