// Joins the manifest, the last record and the profiles.

#include "memninja/tools/project_record.hpp"

#include <filesystem>
#include <set>
#include <unordered_map>

#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/engine/job_catalog.hpp"
#include "memninja/engine/workspace.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/record/record_file.hpp"
#include "memninja/toolchain/shell_words.hpp"

namespace memninja {

namespace {

/// Takes the profile's figures, unless the job has just really run to its end, or reached more.
void add_profile(RecordedJob& job, Estimate estimate) {
  const bool is_complete = estimate.basis == Basis::kMeasured && estimate.curve.peak() >= estimate.at_least;
  if (!is_complete) estimate = {.curve = {estimate.curve.duration, {estimate.at_least}}};
  const bool is_known = is_complete || estimate.curve.peak() > 0;
  const bool was_cached = !job.runs.empty() && job.runs.back().outcome == Outcome::kCached;
  if (!is_known || (!job.runs.empty() && !was_cached && (job.succeeded() || job.peak() + kKiB > estimate.curve.peak())))
    return;
  const auto heaviest =
      std::ranges::max_element(estimate.stages, {}, [](const Stage& stage) { return stage.curve.peak(); });
  job.process = heaviest == estimate.stages.end() ? "" : heaviest->program;
  job.runs = {{.time = job.runs.empty() ? Interval() : job.runs.back().time,
               .outcome = is_complete ? Outcome::kSucceeded : Outcome::kKilled,
               .peak = estimate.curve.peak()}};
  job.curve = std::move(estimate.curve);
  job.stages = std::move(estimate.stages);
}

bool is_measured(const RecordedJob& job) { return !job.runs.empty() && job.runs.back().outcome != Outcome::kCached; }

/// The directories that a command names and in which memninja has built.
void add_nested_directories(std::string_view command, std::vector<std::string>& directories) {
  for (const auto& step : split_shell_line(command)) {
    for (std::size_t i = 1; i < step.size(); ++i) {
      if (is_one_of(step[i - 1].value, {"cd", "-C", "--build"})) directories.push_back(step[i].value);
    }
  }
}

class ProjectReader {
 public:
  ProjectReader(const std::optional<std::string>& seed, int& unmeasured) : profiler_(seed), unmeasured_(unmeasured) {}

  BuildRecord read(const Graph& graph, const BuildRecord& last) {
    const std::string directory = current_directory();
    seen_.insert(directory);
    BuildRecord record{
        {directory, last.header.started, last.date != 0 ? last.header.slots : usable_cores(), graph.pool_depths()},
        {},
        last.memory,
        last.held_by_callers,
        last.date,
        last.running};
    std::unordered_map<std::string_view, const RecordedJob*> recorded;
    for (const RecordedJob* job : last.by_peak()) recorded.emplace(job->output, job);

    std::vector<std::string> nested;
    profiler_.specifying([&] {
      for (std::size_t i = 0; i < graph.edges.size(); ++i) {
        const auto found = recorded.find(graph.name(EdgeId::at(i)));
        RecordedJob& job = record.jobs.emplace_back(found == recorded.end() ? RecordedJob() : *found->second);
        complete(job, graph, EdgeId::at(i), directory);
        nested.insert(nested.end(), job.nested_builds.begin(), job.nested_builds.end());
      }
    });
    record.jobs = in_dependency_order(std::move(record.jobs));
    for (const std::string& path : std::set(nested.begin(), nested.end()))
      add_nested(record, join_path(directory, path));
    change_directory(directory);
    return record;
  }

 private:
  void complete(RecordedJob& job, const Graph& graph, EdgeId id, std::string_view directory) {
    const Edge& edge = graph.edges[id];
    job.id = id.value;
    job.needs.clear();
    for (const NodeId input : edge.inputs) {
      if (const EdgeId producer = graph.nodes[input].producer) job.needs.push_back(producer.value);
    }
    if (edge.phony || is_generator(graph, edge)) return;
    ProfiledCommand profiled = describe_edge(graph, id, profiler_, directory);
    JobSpec spec = profiler_.specify(profiled, true);
    job.output = graph.name(id);
    job.command = profiled.command.summary();
    job.job_class = edge.pool == kConsolePool ? JobClass::kConsole : spec.job_class;
    job.family = spec.family.value;
    job.pool = edge.pool;
    job.is_plain = spec.is_plain;
    job.width = spec.spare_width;
    job.first_guess = profiled.first_guess;
    add_profile(job, std::move(spec.estimate));
    if (!profiled.command.is_compiler())
      add_nested_directories(edge_variable(graph, edge, RuleKey::kCommand), job.nested_builds);
    unmeasured_ += !profiled.command.source.empty() && !is_measured(job) ? 1 : 0;
  }

  void add_nested(BuildRecord& record, const std::string& path) {
    std::error_code error;
    const std::string directory = std::filesystem::canonical(path, error);
    Disk& disk = real_disk();
    const auto has = [&](std::string_view name) { return disk.identity(join_path(directory, name)).size > 0; };
    if (error || seen_.contains(directory) || !has(kRecordName) || !has("build.ninja")) return;
    change_directory(directory);
    BuildRecord nested =
        read(Workspace(disk, "build.ninja", false, false).graph(), read_record(disk, std::string(kRecordName)));
    for (RecordedJob& job : nested.jobs) job.output = join_path(directory, job.output);
    // Its last build may be of another day.
    nested.header.started = record.header.started;
    record.append(std::move(nested));
  }

  Profiler profiler_;
  int& unmeasured_;
  std::set<std::string> seen_;
};

}  // namespace

BuildRecord project_record(const Graph& graph, const BuildRecord& last, const std::optional<std::string>& seed,
                           int& unmeasured) {
  return ProjectReader(seed, unmeasured).read(graph, last);
}

int replace_cache_hits(BuildRecord& record, const std::optional<std::string>& seed) {
  Profiler profiler(seed);
  int unmeasured = 0;
  for (RecordedJob& job : record.jobs) {
    if (!job.key) continue;
    add_profile(job, profiler.estimate(*job.key));
    unmeasured += is_measured(job) ? 0 : 1;
  }
  return unmeasured;
}

}  // namespace memninja
