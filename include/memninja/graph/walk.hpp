// Walks the graph with a stack of its own, so that any depth is safe.

#pragma once

#include <span>
#include <vector>

#include "memninja/graph/graph.hpp"

namespace memninja {

/// Visits the nodes under `start` depth first, on a stack of its own so that any depth is safe.
/// `enter(node)` returns whether to descend into the inputs of the node's producer; `leave(node)` follows if it did.
template <class Enter, class Leave>
void walk_inputs(const Graph& graph, NodeId start, Enter&& enter, Leave&& leave) {
  struct Frame {
    NodeId node;
    std::size_t next_input = 0;
  };
  std::vector<Frame> stack;
  if (enter(start)) stack.push_back({start});
  while (!stack.empty()) {
    Frame& frame = stack.back();
    const EdgeId producer = graph.nodes[frame.node].producer;
    if (producer && frame.next_input < graph.edges[producer].inputs.size()) {
      const NodeId input = graph.edges[producer].inputs[frame.next_input++];
      if (enter(input)) stack.push_back({input});
    } else {
      const NodeId done = frame.node;
      stack.pop_back();
      leave(done);
    }
  }
}

/// The edges under `targets`, each once, inputs first.
inline std::vector<EdgeId> edges_under(const Graph& graph, std::span<const NodeId> targets) {
  std::vector<EdgeId> order;
  std::vector<bool> seen(graph.edges.size());
  const auto enter = [&](NodeId node) {
    const EdgeId producer = graph.nodes[node].producer;
    if (!producer || seen[producer.value]) return false;
    seen[producer.value] = true;
    return true;
  };
  for (const NodeId target : targets) {
    walk_inputs(graph, target, enter, [&](NodeId node) { order.push_back(graph.nodes[node].producer); });
  }
  return order;
}

}  // namespace memninja
