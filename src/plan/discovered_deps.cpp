// Finds the inputs that an edge's command reported last time.

#include "memninja/plan/discovered_deps.hpp"

#include <utility>

#include "memninja/base/error.hpp"
#include "memninja/base/path.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/parse/depfile.hpp"

namespace memninja {

DiscoveredDeps::Result DiscoveredDeps::load(const Edge& edge, Mtime output_mtime) {
  if (!edge_variable(graph_, edge, RuleKey::kDeps).empty()) return from_log(edge.outputs.front(), output_mtime);
  const std::string depfile = edge_variable(graph_, edge, RuleKey::kDepfile);
  return depfile.empty() ? Result{} : from_depfile(edge, depfile);
}

LoggedPathId DiscoveredDeps::logged_id(NodeId node) {
  if (std::exchange(generation_, log_.generation()) != log_.generation()) {
    nodes_ = {};
    logged_ids_ = {};
  }
  LoggedPathId& id = logged_ids_.reach(node);
  if (!id) id = log_.find_path(graph_.path(node));
  return id;
}

DiscoveredDeps::Result DiscoveredDeps::from_log(NodeId node, Mtime output_mtime) {
  const std::string_view output = graph_.path(node);
  const DepsLog::Record* record = log_.find(logged_id(node));
  if (record == nullptr) return {.problem = text("deps for '{}' are missing", output)};
  if (output_mtime > record->mtime) {
    return {.problem = text("stored deps info out of date for '{}' ({} vs {})", output, record->mtime, output_mtime)};
  }
  nodes_.grow(log_.path_count());
  const auto inputs = graph_.arena.allocate<NodeId>(record->inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const LoggedPathId id = record->inputs[i];
    if (!nodes_[id]) logged_ids_.reach(nodes_[id] = graph_.intern_kept(log_.path(id))) = id;
    inputs[i] = nodes_[id];
  }
  return {inputs};
}

DiscoveredDeps::Result DiscoveredDeps::from_depfile(const Edge& edge, const std::string& path) {
  const FileContent file = disk_.read(path);
  if (file.error && !file.missing()) fail("loading '{}': {}", path, file.error.message());
  if (file.bytes.view().empty()) return {.problem = text("depfile '{}' is missing", path)};
  Depfile depfile;
  try {
    depfile = parse_depfile(file.bytes.view());
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
  if (depfile.outputs.empty()) fail("{}: no outputs declared", path);
  const std::string_view expected = graph_.path(edge.outputs.front());
  if (const std::string first = canonical_path(depfile.outputs.front()); first != expected) {
    return {.problem = text("expected depfile '{}' to mention '{}', got '{}'", path, expected, first)};
  }
  for (const std::string_view output : depfile.outputs) {
    if (std::ranges::find(edge.outputs, graph_.find(canonical_path(output))) != edge.outputs.end()) continue;
    fail("{}: depfile mentions '{}' as an output, but no such output was declared", path, output);
  }
  const auto inputs = graph_.arena.allocate<NodeId>(depfile.inputs.size());
  std::ranges::transform(depfile.inputs, inputs.begin(), [&](std::string_view input) { return graph_.intern(input); });
  return {inputs};
}

}  // namespace memninja
