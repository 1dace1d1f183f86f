// The nodes and edges of a manifest.

#include "memninja/graph/graph.hpp"

#include "memninja/base/error.hpp"
#include "memninja/base/path.hpp"

namespace memninja {

Graph::Graph() : phony_rule_(&scopes_.emplace_back(nullptr).add_rule("phony")) { add_pool({"console", 1}); }

NodeId Graph::intern_kept(std::string_view canonical) {
  const NodeId fresh = NodeId::at(nodes.size());
  const NodeId node{node_index_.insert(canonical, fresh.value)};
  if (node == fresh) nodes.add({.path = canonical});
  return node;
}

NodeId Graph::intern(std::string_view path) {
  std::string scratch;
  const std::string_view canonical = canonical_path(path, scratch);
  const NodeId known = find(canonical);
  return known ? known : intern_kept(arena.keep(canonical));
}

std::vector<int> Graph::pool_depths() const {
  std::vector<int> depths;
  for (const Pool& pool : pools) depths.push_back(pool.depth);
  return depths;
}

std::vector<NodeId> Graph::roots() const {
  std::vector<NodeId> found;
  for (const Edge& edge : edges) {
    for (const NodeId output : edge.outputs) {
      if (!nodes[output].consumed) found.push_back(output);
    }
  }
  if (found.empty() && edges.size() > 0) fail("could not determine root nodes of build graph");
  return found;
}

}  // namespace memninja
