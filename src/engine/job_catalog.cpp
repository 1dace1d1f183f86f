// Joins the edges of a plan to the governor's jobs.

#include "memninja/engine/job_catalog.hpp"

#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

JobCatalog::JobCatalog(const Graph& graph, const Plan& plan, Profiler& profiler)
    : graph_(graph), plan_(plan), profiler_(profiler), directory_(current_directory()) {}

std::vector<JobSpec> JobCatalog::add(const std::vector<EdgeId>& edges) {
  const std::size_t first = entries_.size();
  for (const EdgeId edge : edges) {
    jobs_.reach(edge) = JobId::at(entries_.size());
    entries_.push_back({edge, describe_edge(graph_, edge, profiler_, directory_)});
  }

  std::vector<JobSpec> specs;
  specs.reserve(edges.size());
  // History changes nothing for a lone command that is no compiler, and opening the store takes longer than many do.
  const bool with_history = entries_.size() > 1 || entries_.front().profiled.command.is_compiler();
  const auto specify_all = [&] {
    for (std::size_t i = first; i < entries_.size(); ++i) specs.push_back(specify(entries_[i], with_history));
  };
  with_history ? profiler_.specifying(specify_all) : specify_all();

  durations_.grow(graph_.edges.size());
  for (std::size_t i = 0; i < edges.size(); ++i) durations_[edges[i]] = specs[i].estimate.curve.duration;
  // A dyndep file adds few jobs at a time, so the chains are worked out again only when their number has doubled.
  if (edges.size() >= first) {
    time_after_ = plan_.chains_after([&](EdgeId edge) { return durations_[edge]; });
    commands_after_ = plan_.chains_after([](EdgeId) { return 1.0; });
  }
  for (std::size_t i = 0; i < edges.size(); ++i) {
    specs[i].time_after = time_after_[edges[i]];
    specs[i].commands_after = static_cast<int>(commands_after_[edges[i]]);
  }
  return specs;
}

ProfiledCommand describe_edge(const Graph& graph, EdgeId id, Profiler& profiler, std::string_view directory) {
  static const std::string nvcc_flags = nvcc_flags_in_environment();
  const Edge& edge = graph.edges[id];
  CommandInfo command = read_command(edge_variable(graph, edge, RuleKey::kCommand), nvcc_flags);
  std::vector<std::string_view> inputs;
  for (const NodeId input : edge.inputs.first(edge.explicit_inputs)) inputs.push_back(graph.path(input));
  const NodeId source = command.source.empty() ? NodeId{} : graph.find(canonical_path(command.source));
  return profiler.describe(std::move(command), {directory, graph.name(id), edge.rule->name, inputs,
                                                !(source && graph.nodes[source].producer)});
}

JobSpec JobCatalog::specify(Entry& entry, bool with_history) {
  JobSpec spec = profiler_.specify(entry.profiled, with_history);
  spec.pool = graph_.edges[entry.edge].pool;
  spec.order = entry.edge.value;
  // A console job may talk to the user, so it runs once and as it is written.
  if (spec.pool == kConsolePool)
    spec = {JobClass::kConsole, spec.family, spec.pool, std::move(spec.estimate), false, 1, 0, 0, spec.order};
  entry.spec = {spec.job_class, spec.family, spec.pool, {}, spec.is_plain};
  return spec;
}

std::string JobCatalog::name(JobId job) const {
  const Entry& entry = (*this)[job];
  return entry.profiled.command.source.empty() ? printable(graph_.name(entry.edge)) : entry.profiled.name();
}

}  // namespace memninja
