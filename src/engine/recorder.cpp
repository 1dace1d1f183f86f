#include "memninja/engine/recorder.hpp"

namespace memninja {

namespace {

/// The end of an interval that has none yet.
constexpr Seconds kStillOpen = -1;

void close_last(std::vector<Interval>& intervals, Seconds time) {
  if (!intervals.empty() && intervals.back().to == kStillOpen) intervals.back().to = time;
}

}  // namespace

Recorder::Recorder(const std::vector<std::string>& paths, const Graph& graph, const Plan& plan,
                   const JobCatalog& catalog, int slots)
    : graph_(graph),
      plan_(plan),
      catalog_(catalog),
      writer_(paths, {catalog.directory(), began_, slots, graph.pool_depths()}),
      written_(graph.edges.size()) {}

Recorder::~Recorder() {
  while (!open_.empty()) close(open_.begin()->first);
  for (const EdgeId edge : plan_.planned_edges()) {
    if (!written_[edge.value]) write(edge, {});
  }
}

void Recorder::note(const Decision& decision, Seconds now) {
  const Seconds time = now - began_;
  RecordedJob& job = open_[decision.job];
  if (decision.action == Action::kWait && (job.waits.empty() || job.waits.back().to != kStillOpen)) {
    job.waits.push_back({time, kStillOpen});
  } else if (decision.action == Action::kStart) {
    close_last(job.waits, time);
    job.runs.push_back({{time, kStillOpen}, decision.threads, Outcome::kNotStarted});
  } else if (decision.action == Action::kPause) {
    job.runs.back().pauses.push_back({time, kStillOpen});
  } else if (decision.action == Action::kResume) {
    close_last(job.runs.back().pauses, time);
  }
}

void Recorder::note_command(JobId job, std::string_view command) { open_[job].command = recordable_command(command); }

Bytes Recorder::end_run(const Job& job, const TreeSampler::Run& run, const Curve& curve, Outcome outcome, Seconds now) {
  RecordedJob& recorded = open_[job.id];
  if (curve.peak() >= recorded.peak()) recorded.process = run.heaviest;
  RecordedRun& last = recorded.runs.back();
  last.time.to = now - began_;
  last.outcome = outcome;
  last.peak = curve.peak();
  close_last(last.pauses, last.time.to);
  recorded.curve = curve;
  recorded.nested_builds = {run.nested_builds.begin(), run.nested_builds.end()};
  recorded.job_class = job.spec.job_class;
  recorded.family = job.spec.family.value;
  return recorded.peak();
}

void Recorder::close(JobId job) {
  RecordedJob recorded = std::move(open_.extract(job).mapped());
  const JobCatalog::Entry& entry = catalog_[job];
  std::erase_if(recorded.runs, [](const RecordedRun& run) { return run.outcome == Outcome::kNotStarted; });
  std::erase_if(recorded.waits, [](const Interval& wait) { return wait.to == kStillOpen; });
  recorded.output = graph_.name(entry.edge);
  recorded.pool = graph_.edges[entry.edge].pool;
  recorded.lanes = entry.lanes;
  recorded.first_guess = entry.first_guess;
  write(entry.edge, std::move(recorded));
}

void Recorder::write(EdgeId edge, RecordedJob job) {
  job.id = edge.value;
  for (const EdgeId need : plan_.producers_of(edge)) job.needs.push_back(need.value);
  writer_.add(job);
  written_[edge.value] = true;
}

}  // namespace memninja
