// `-t query`.

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

namespace {

void print_producer(const Graph& graph, const Edge& edge) {
  print(text("  input: {}\n", edge.rule->name));
  for (std::size_t i = 0; i < edge.inputs.size(); ++i)
    print(text("    {}{}\n", edge.input_mark(i), graph.path(edge.inputs[i])));
  if (!edge.validations.empty()) print("  validations:\n");
  for (const NodeId validation : edge.validations) print(text("    {}\n", graph.path(validation)));
}

/// The outputs of each edge that has `node` in `list`, once for each mention.
std::string outputs_of_users(const Graph& graph, NodeId node, std::span<const NodeId> Edge::* list) {
  std::string lines;
  for (const Edge& edge : graph.edges) {
    for (auto mentions = std::ranges::count(edge.*list, node); mentions > 0; --mentions) {
      for (const NodeId output : edge.outputs) lines += text("    {}\n", graph.path(output));
    }
  }
  return lines;
}

}  // namespace

int tools::query(ToolCall& call) {
  const Graph& graph = call.workspace().graph();
  if (call.arguments.empty()) fail("expected a target to query");
  for (const std::string& name : call.arguments) {
    const NodeId node = call.targets({&name, 1}).front();
    print(text("{}:\n", graph.path(node)));
    if (const EdgeId producer = graph.nodes[node].producer) {
      if (const std::string trouble = call.load_dyndep_of(producer); !trouble.empty()) report_warning(trouble + '\n');
      print_producer(graph, graph.edges[producer]);
    }
    print("  outputs:\n" + outputs_of_users(graph, node, &Edge::inputs));
    if (const std::string validated = outputs_of_users(graph, node, &Edge::validations); !validated.empty())
      print("  validation for:\n" + validated);
  }
  return 0;
}

}  // namespace memninja
