// `-t graph`.

#include "memninja/base/messages.hpp"
#include "memninja/graph/walk.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

namespace {

std::string dot_id(NodeId node) { return text("\"0x{:x}\"", 2ULL * node.value + 2); }
std::string dot_id(EdgeId edge) { return text("\"0x{:x}\"", 2ULL * edge.value + 1); }

std::string dot_label(std::string_view path) {
  std::string label;
  for (const char byte : path) label += byte == '\\' ? "/" : byte == '"' ? "\\\"" : std::string(1, byte);
  return label;
}

void print_dot_edge(const Graph& graph, EdgeId id) {
  const Edge& edge = graph.edges[id];
  if (edge.inputs.size() == 1 && edge.outputs.size() == 1) {
    return print(text("{} -> {} [label=\" {}\"]\n", dot_id(edge.inputs[0]), dot_id(edge.outputs[0]), edge.rule->name));
  }
  print(text("{} [label=\"{}\", shape=ellipse]\n", dot_id(id), edge.rule->name));
  for (const NodeId output : edge.outputs) print(text("{} -> {}\n", dot_id(id), dot_id(output)));
  for (std::size_t i = 0; i < edge.inputs.size(); ++i) {
    print(text("{} -> {} [arrowhead=none{}]\n", dot_id(edge.inputs[i]), dot_id(id),
               i < edge.data_inputs().size() ? "" : " style=dotted"));
  }
}

}  // namespace

int tools::graphviz(ToolCall& call) {
  const std::vector<NodeId> targets = call.targets(call.arguments);
  const Graph& graph = call.graph();
  Table<NodeId, char> seen_nodes;
  Table<EdgeId, char> seen_edges;
  const auto enter = [&](NodeId node) {
    if (std::exchange(seen_nodes.reach(node), 1) != 0) return false;
    print(text("{} [label=\"{}\"]\n", dot_id(node), dot_label(graph.path(node))));
    const EdgeId edge = graph.nodes[node].producer;
    if (!edge || std::exchange(seen_edges.reach(edge), 1) != 0) return false;
    if (const std::string trouble = call.load_dyndep_of(edge); !trouble.empty()) report_warning(trouble + '\n');
    print_dot_edge(graph, edge);
    return true;
  };
  print("digraph ninja {\nrankdir=\"LR\"\nnode [fontsize=10, shape=box, height=0.25]\nedge [fontsize=10]\n");
  for (const NodeId target : targets) walk_inputs(graph, target, enter, [](NodeId) {});
  print("}\n");
  return 0;
}

}  // namespace memninja
