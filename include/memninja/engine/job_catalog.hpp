#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "memninja/base/build_options.hpp"
#include "memninja/plan/plan.hpp"
#include "memninja/profile/estimator.hpp"
#include "memninja/record/record.hpp"
#include "memninja/sched/job.hpp"
#include "memninja/toolchain/command.hpp"

namespace memninja {

/// What is known of each job apart from the scheduler: its edge, its command, and its profile from earlier builds.
class JobCatalog {
 public:
  struct Entry {
    EdgeId edge;
    CommandInfo command;
    JobKey key{};
    int lanes = 1;
    Bytes first_guess = 0;
    /// An earlier build saved a profile of it, so a quick run must be saved too.
    bool is_known = false;
  };

  JobCatalog(const Graph& graph, const Plan& plan, const BuildOptions& options);

  /// Gives each edge the next id, and returns what the scheduler needs to know of them.
  std::vector<JobSpec> add(const std::vector<EdgeId>& edges);

  [[nodiscard]] const Entry& operator[](JobId job) const { return entries_[job.value]; }
  [[nodiscard]] JobId job_of(EdgeId edge) const { return jobs_[edge]; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] const std::string& directory() const { return directory_; }
  [[nodiscard]] std::string_view output(JobId job) const { return graph_.name((*this)[job].edge); }
  /// The source file if there is one, and else the output.
  [[nodiscard]] std::string name(JobId job) const;

  /// Saves what a run has shown.
  void learn(JobId job, int threads, const Curve& curve, Outcome outcome);

 private:
  Entry describe(EdgeId id);
  JobSpec specify(Entry& entry, bool with_history);
  bool is_cache_in_disguise(const std::string& program);

  const Graph& graph_;
  const Plan& plan_;
  bool has_one_slot_;
  Estimator estimator_;
  NvccEnvironment nvcc_;
  std::string directory_;
  std::deque<Entry> entries_;
  Table<EdgeId, JobId> jobs_;
  Table<EdgeId, double> durations_;
  Table<EdgeId, double> chains_;
  std::unordered_map<std::string, FamilyId> families_;
  std::unordered_map<std::string, bool> disguises_;
};

}  // namespace memninja
