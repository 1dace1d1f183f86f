// `-t commands`.

#include "memninja/base/messages.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/graph/walk.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

int tools::commands(ToolCall& call) {
  bool own_only = false;
  OptionReader reader = call.read_options("hs");
  while (const auto option = reader.next()) {
    if (option->code != 's')
      return print_tool_usage("commands [-s] [TARGET...]", "  -s  print only each target's own command\n");
    own_only = true;
  }
  const std::vector<NodeId> targets = call.targets(reader.rest());
  const Graph& graph = call.graph();
  std::vector<EdgeId> edges;
  if (own_only) {
    for (const NodeId target : targets) edges.push_back(graph.nodes[target].producer);
  } else {
    edges = edges_under(graph, targets);
  }
  std::vector<bool> printed(graph.edges.size());
  for (const EdgeId edge : edges) {
    if (!edge || graph.edges[edge].phony || printed[edge.value]) continue;
    printed[edge.value] = true;
    print(edge_variable(graph, graph.edges[edge], RuleKey::kCommand) + '\n');
  }
  return 0;
}

}  // namespace memninja
