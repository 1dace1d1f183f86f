// Adds what a dyndep file says to the graph.

#include "memninja/plan/dyndep_loader.hpp"

#include "memninja/base/error.hpp"

namespace memninja {

namespace {

std::span<const NodeId> with_inserted(Graph& graph, std::span<const NodeId> nodes, std::size_t position,
                                      const std::vector<NodeId>& added) {
  std::vector<NodeId> all(nodes.begin(), nodes.end());
  all.insert(all.begin() + static_cast<std::ptrdiff_t>(position), added.begin(), added.end());
  return graph.arena.keep_all(all);
}

void apply_addition(Graph& graph, EdgeId id, const DyndepAddition& addition) {
  for (const NodeId output : addition.outputs) {
    if (graph.nodes[output].producer) fail("multiple rules generate {}", graph.path(output));
    graph.nodes[output].producer = id;
  }
  for (const NodeId input : addition.inputs) graph.nodes[input].consumed = true;
  Edge& edge = graph.edges[id];
  edge.dyndep_restat = addition.restat;
  edge.outputs = with_inserted(graph, edge.outputs, edge.outputs.size(), addition.outputs);
  edge.inputs = with_inserted(graph, edge.inputs, edge.data_inputs().size(), addition.inputs);
}

}  // namespace

DyndepFile load_dyndep(Graph& graph, Disk& disk, NodeId file) {
  graph.nodes[file].dyndep_pending = false;
  const std::string_view path = graph.path(file);
  const FileContent content = disk.read(path);
  if (content.error) fail("loading '{}': {}", path, content.error.message());
  DyndepFile additions = parse_dyndep(graph, path, content.bytes.view());
  for (const EdgeId user : graph.dyndep_users[file]) {
    const auto addition = additions.find(user);
    if (addition == additions.end()) fail("'{}' not mentioned in its dyndep file '{}'", graph.name(user), path);
    apply_addition(graph, user, addition->second);
  }
  for (const auto& [edge, addition] : additions) {
    if (graph.edges[edge].dyndep == file) continue;
    fail("dyndep file '{}' mentions output '{}' whose build statement does not have a dyndep binding for the file",
         path, graph.name(edge));
  }
  return additions;
}

}  // namespace memninja
