// Parses dyndep files.

#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "memninja/graph/graph.hpp"

namespace memninja {

/// What a dyndep file adds to one edge.
struct DyndepAddition {
  std::vector<NodeId> outputs;
  std::vector<NodeId> inputs;
  bool restat = false;
};

using DyndepFile = std::map<EdgeId, DyndepAddition>;

/// Adds the file's paths to `graph` as nodes, and changes no edge. `content` must be followed by a NUL.
DyndepFile parse_dyndep(Graph& graph, std::string_view path, std::string_view content);

}  // namespace memninja
