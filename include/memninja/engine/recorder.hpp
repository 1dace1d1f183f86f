#pragma once

#include <map>
#include <string>
#include <vector>

#include "memninja/engine/job_catalog.hpp"
#include "memninja/engine/tree_sampler.hpp"
#include "memninja/record/record_file.hpp"

namespace memninja {

/// Turns the scheduler's decisions and the jobs' ends into the record of a build.
class Recorder {
 public:
  /// Writes to each of `paths`, which may be none.
  Recorder(const std::vector<std::string>& paths, const Graph& graph, const Plan& plan, const JobCatalog& catalog,
           int slots);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  void note(const Decision& decision, Seconds now);
  void note_command(JobId job, std::string_view command);
  void note_memory(Seconds now, Bytes used, Bytes budget) { writer_.add({now - began_, used, budget}); }
  /// Returns the job's peak over all its runs.
  Bytes end_run(const Job& job, const TreeSampler::Run& run, const Curve& curve, Outcome outcome, Seconds now);
  /// The job will not run again.
  void close(JobId job);

 private:
  void write(EdgeId edge, RecordedJob job);

  const Graph& graph_;
  const Plan& plan_;
  const JobCatalog& catalog_;
  Seconds began_ = monotonic_now();
  RecordWriter writer_;
  std::map<JobId, RecordedJob> open_;
  std::vector<bool> written_;
};

}  // namespace memninja
