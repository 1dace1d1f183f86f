#include "memninja/engine/job_catalog.hpp"

#include <thread>

#include "memninja/base/environment.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/profile/exchange.hpp"

namespace memninja {

namespace {

/// Enough of a source file to tell it from others of the same name and size.
constexpr std::size_t kSourceHeadSize = 4096;
/// A command that stays under both has nothing to teach the next build.
constexpr Seconds kTrivialDuration = 0.25;
constexpr Bytes kTrivialPeak = 8 * kMiB;

std::vector<Profile> read_seed(const std::optional<std::string>& path) {
  try {
    return path ? read_profile_file(*path) : std::vector<Profile>();
  } catch (const Error& error) {
    report_warning(text("MEMNINJA_PROFILES is ignored: {}", error.what()));
    return {};
  }
}

}  // namespace

JobCatalog::JobCatalog(const Graph& graph, const Plan& plan, const BuildOptions& options)
    : graph_(graph),
      plan_(plan),
      has_one_slot_(options.jobs == 1),
      estimator_(ProfileStore::default_path(), read_seed(options.profiles)),
      nvcc_{environment("NVCC_PREPEND_FLAGS").value_or(""), environment("NVCC_APPEND_FLAGS").value_or("")},
      directory_(current_directory()) {}

std::vector<JobSpec> JobCatalog::add(const std::vector<EdgeId>& edges) {
  const std::size_t first = entries_.size();
  for (const EdgeId edge : edges) {
    jobs_.reach(edge) = JobId::at(entries_.size());
    entries_.push_back(describe(edge));
  }

  std::vector<JobSpec> specs;
  specs.reserve(edges.size());
  // History changes nothing for a lone command that is no compiler, and opening the store takes longer than many do.
  const bool with_history = entries_.size() > 1 || entries_.front().command.is_compiler();
  const auto specify_all = [&] {
    for (std::size_t i = first; i < entries_.size(); ++i) specs.push_back(specify(entries_[i], with_history));
  };
  with_history ? estimator_.estimating(specify_all) : specify_all();

  durations_.grow(graph_.edges.size());
  for (std::size_t i = 0; i < edges.size(); ++i)
    durations_[edges[i]] = has_one_slot_ ? 0 : specs[i].estimate.widths.front().curve.duration;
  // A dyndep file adds few jobs at a time, so the chains are worked out again only when their number has doubled.
  if (edges.size() >= first)
    chains_ = plan_.chains_after([&](EdgeId edge) { return ordering_duration(durations_[edge]); });
  for (std::size_t i = 0; i < edges.size(); ++i) specs[i].chain_after = chains_[edges[i]];
  return specs;
}

// Distributions put links named `c++` to ccache first on PATH.
bool JobCatalog::is_cache_in_disguise(const std::string& program) {
  const auto [known, is_new] = disguises_.try_emplace(program);
  if (is_new) known->second = is_compiler_cache(file_name(resolve_program(program)));
  return known->second;
}

JobCatalog::Entry JobCatalog::describe(EdgeId id) {
  const Edge& edge = graph_.edges[id];
  Entry entry{id, read_command(edge_variable(graph_, edge, RuleKey::kCommand), nvcc_)};
  CommandInfo& command = entry.command;
  if (command.is_compiler() && !command.cached) command.cached = is_cache_in_disguise(command.program);

  std::vector<std::string_view> inputs;
  for (const NodeId input : edge.inputs.first(edge.explicit_inputs)) inputs.push_back(graph_.path(input));
  // A source that the build will write says nothing yet, and the key must not depend on whether it has.
  const NodeId source = command.source.empty() ? NodeId{} : graph_.find(canonical_path(command.source));
  const bool is_readable = !command.source.empty() && !(source && graph_.nodes[source].producer);
  const FileHead head = is_readable ? read_file_head(command.source, kSourceHeadSize) : FileHead{};
  entry.key = make_key({command, directory_, edge.rule->name, graph_.name(id), inputs, head.bytes, head.size});
  // For `--threads 0`, nvcc counts the machine's processors and knows nothing of a cgroup's quota.
  static const auto processors = static_cast<int>(std::thread::hardware_concurrency());
  entry.lanes = command.lanes(processors);
  entry.first_guess = first_guess(command, entry.lanes, head.size);
  return entry;
}

JobSpec JobCatalog::specify(Entry& entry, bool with_history) {
  const Edge& edge = graph_.edges[entry.edge];
  const CommandInfo& command = entry.command;
  JobSpec spec{.pool = edge.pool, .order = entry.edge.value};
  spec.job_class = edge.pool == kConsolePool ? JobClass::kConsole
                   : command.is_compiler()   ? JobClass::kCompiler
                                             : JobClass::kCommand;

  spec.family = families_.try_emplace(command.family(), FamilyId::at(families_.size())).first->second;
  spec.estimate = with_history ? estimator_.estimate(entry.key, entry.lanes, entry.first_guess)
                               : estimate_from({}, 1, Basis::kCommand, {0, {entry.first_guess}});
  // A console job is never run again, so it runs as it is written.
  if (spec.job_class == JobClass::kConsole) spec.estimate.widths.resize(1);
  entry.is_known = spec.estimate.basis == Basis::kMeasured;
  return spec;
}

std::string JobCatalog::name(JobId job) const {
  const Entry& entry = (*this)[job];
  return printable(entry.command.source.empty() ? graph_.name(entry.edge) : file_name(entry.command.source));
}

void JobCatalog::learn(JobId job, int threads, const Curve& curve, Outcome outcome) {
  const Entry& entry = (*this)[job];
  const bool is_trivial = !entry.command.is_compiler() && !entry.is_known && curve.duration < kTrivialDuration &&
                          curve.peak() < kTrivialPeak;
  const bool is_complete = outcome == Outcome::kSucceeded;
  // A real error may come at any point, so the run says nothing.
  if (is_trivial || outcome == Outcome::kSucceededCheaply || outcome == Outcome::kFailed ||
      (!is_complete && curve.peak() == 0))
    return;
  estimator_.record(entry.key, {threads, curve, is_complete});
}

}  // namespace memninja
