// Expands the variables of an edge, such as its command.

#pragma once

#include <string>

#include "memninja/graph/graph.hpp"

namespace memninja {

/// Appends the value of a rule variable for `edge`. `$in` and `$out` are quoted for the shell, except in the names of
/// the depfile, rspfile and dyndep file.
void append_edge_variable(std::string& out, const Graph& graph, const Edge& edge, RuleKey key);

std::string edge_variable(const Graph& graph, const Edge& edge, RuleKey key);

inline bool is_generator(const Graph& graph, const Edge& edge) {
  return !edge_variable(graph, edge, RuleKey::kGenerator).empty();
}

inline bool is_restat(const Graph& graph, const Edge& edge) {
  return edge.dyndep_restat || !edge_variable(graph, edge, RuleKey::kRestat).empty();
}

/// Whether `node`, which may be none, is the output of an edge that has `deps`.
inline bool logs_deps(const Graph& graph, NodeId node) {
  const EdgeId producer = node ? graph.nodes[node].producer : EdgeId{};
  return producer && !edge_variable(graph, graph.edges[producer], RuleKey::kDeps).empty();
}

/// Sets `out` to the bytes whose hash the build log keeps: the command and any response file's content.
void hashed_command(std::string& out, const Graph& graph, const Edge& edge);

}  // namespace memninja
