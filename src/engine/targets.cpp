// Finds the nodes that names on the command line stand for.

#include "memninja/engine/targets.hpp"

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

NodeId first_user(const Graph& graph, const DepsLog* deps, NodeId node) {
  for (const Edge& edge : graph.edges) {
    if (std::ranges::find(edge.inputs, node) != edge.inputs.end()) return edge.outputs.front();
  }
  const LoggedPathId input = deps != nullptr ? deps->find_path(graph.path(node)) : LoggedPathId{};
  for (std::size_t i = 0; input && i < deps->path_count(); ++i) {
    const DepsLog::Record* record = deps->find(LoggedPathId::at(i));
    if (record == nullptr || std::ranges::find(record->inputs, input) == record->inputs.end()) continue;
    if (const NodeId output = graph.find(deps->path(LoggedPathId::at(i)))) return output;
  }
  fail("'{}' has no out edge", graph.path(node));
}

[[noreturn]] void refuse_target(const Graph& graph, const DepsLog* deps, std::string_view path) {
  if (path == "clean") fail("unknown target 'clean', did you mean 'ninja -t clean'?");
  if (path == "help") fail("unknown target 'help', did you mean 'ninja -h'?");
  std::vector<std::string_view> names;
  for (const Node& node : graph.nodes) names.push_back(node.path);
  for (std::size_t i = 0; deps != nullptr && i < deps->path_count(); ++i)
    names.push_back(deps->path(LoggedPathId::at(i)));
  fail("unknown target '{}'{}", path, did_you_mean(path, names));
}

}  // namespace

NodeId find_target(Graph& graph, const DepsLog* deps, std::string_view name) {
  if (name.empty()) fail("empty path");
  std::string path = canonical_path(name);
  const bool wants_user = path.ends_with('^');
  if (wants_user) path.pop_back();
  const bool is_logged = deps != nullptr && deps->find_path(path);
  NodeId node = is_logged ? graph.intern(path) : graph.find(path);
  if (!node) node = graph.find(canonical_path(join_path(graph.root_scope().variable("builddir"), path)));
  if (!node) refuse_target(graph, deps, path);
  return wants_user ? first_user(graph, deps, node) : node;
}

std::vector<NodeId> find_targets(Graph& graph, const DepsLog* deps, std::span<const std::string> names) {
  if (names.empty()) return graph.default_targets();
  std::vector<NodeId> targets;
  for (const std::string& name : names) targets.push_back(find_target(graph, deps, name));
  return targets;
}

}  // namespace memninja
