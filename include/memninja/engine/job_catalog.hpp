// Joins the edges of a plan to the governor's jobs, and keeps what is known of each job's command.

#pragma once

#include <deque>

#include "memninja/plan/plan.hpp"
#include "memninja/profile/profiler.hpp"

namespace memninja {

/// The command of an edge of the build in `directory`, and its key.
ProfiledCommand describe_edge(const Graph& graph, EdgeId id, Profiler& profiler, std::string_view directory);

class JobCatalog {
 public:
  struct Entry {
    EdgeId edge;
    ProfiledCommand profiled;
    /// Without its estimate.
    JobSpec spec{};
  };

  JobCatalog(const Graph& graph, const Plan& plan, Profiler& profiler);

  /// Gives each edge the next id, and returns what the scheduler needs to know of them.
  std::vector<JobSpec> add(const std::vector<EdgeId>& edges);

  [[nodiscard]] const Entry& operator[](JobId job) const { return entries_[job.value]; }
  [[nodiscard]] JobId job_of(EdgeId edge) const { return jobs_[edge]; }
  [[nodiscard]] const std::string& directory() const { return directory_; }
  /// The source file if there is one, and else the output.
  [[nodiscard]] std::string name(JobId job) const;

  void look_for_cache(JobId job) { profiler_.look_for_cache(entries_[job.value].profiled.command); }

 private:
  JobSpec specify(Entry& entry, bool with_history);

  const Graph& graph_;
  const Plan& plan_;
  Profiler& profiler_;
  std::string directory_;
  std::deque<Entry> entries_;
  Table<EdgeId, JobId> jobs_;
  Table<EdgeId, double> durations_;
  Table<EdgeId, double> time_after_;
  Table<EdgeId, double> commands_after_;
};

}  // namespace memninja
