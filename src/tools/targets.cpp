// `-t targets`.

#include <array>
#include <set>

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/graph/walk.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

namespace {

/// A `depth` below 1 is unlimited.
void print_target_tree(const Graph& graph, int depth) {
  std::set<NodeId> ancestors;
  const auto enter = [&](NodeId node) {
    const EdgeId producer = graph.nodes[node].producer;
    const std::string indent(2 * ancestors.size(), ' ');
    print(producer ? text("{}{}: {}\n", indent, graph.path(node), graph.edges[producer].rule->name)
                   : text("{}{}\n", indent, graph.path(node)));
    return (depth < 1 || std::ssize(ancestors) + 1 < depth) && ancestors.insert(node).second;
  };
  for (const NodeId root : graph.roots()) walk_inputs(graph, root, enter, [&](NodeId node) { ancestors.erase(node); });
}

void print_all_targets(const Graph& graph) {
  for (const Edge& edge : graph.edges) {
    for (const NodeId output : edge.outputs) print(text("{}: {}\n", graph.path(output), edge.rule->name));
  }
}

void print_sources(const Graph& graph) {
  for (const Edge& edge : graph.edges) {
    for (const NodeId input : edge.inputs) {
      if (!graph.nodes[input].producer) print(text("{}\n", graph.path(input)));
    }
  }
}

void print_targets_of_rule(const Graph& graph, std::string_view rule) {
  std::set<std::string_view> sorted;
  for (const Edge& edge : graph.edges) {
    if (edge.rule->name != rule) continue;
    for (const NodeId output : edge.outputs) sorted.insert(graph.path(output));
  }
  for (const std::string_view path : sorted) print(text("{}\n", path));
}

}  // namespace

int tools::targets(ToolCall& call) {
  constexpr std::array<std::string_view, 3> kModes = {"rule", "depth", "all"};
  const Graph& graph = call.graph();
  const std::string mode = call.arguments.empty() ? "depth" : call.arguments[0];
  const bool has_operand = call.arguments.size() > 1;
  if (mode == "depth") {
    print_target_tree(graph, has_operand ? leading_number<int>(call.arguments[1]) : 1);
  } else if (mode == "all") {
    print_all_targets(graph);
  } else if (mode != "rule") {
    fail("unknown target tool mode '{}'{}", mode, did_you_mean(mode, kModes));
  } else if (has_operand && !call.arguments[1].empty()) {
    print_targets_of_rule(graph, call.arguments[1]);
  } else {
    print_sources(graph);
  }
  return 0;
}

}  // namespace memninja
