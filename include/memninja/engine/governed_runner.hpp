// Runs a plan's commands for real: it starts the jobs that the governor admits, and judges how each one ended.

#pragma once

#include <map>
#include <set>

#include "memninja/engine/job_catalog.hpp"
#include "memninja/engine/reporter.hpp"
#include "memninja/engine/runner.hpp"
#include "memninja/engine/start_limiter.hpp"
#include "memninja/governor/live_governor.hpp"
#include "memninja/logs/journal.hpp"
#include "memninja/platform/subprocesses.hpp"
#include "memninja/record/recorder.hpp"
#include "memninja/status/job_end.hpp"

namespace memninja {

class GovernedRunner final : public Runner {
 public:
  struct Surroundings {
    const Graph& graph;
    const Plan& plan;
    Reporter& reporter;
    const BuildOptions& options;
    Journal& journal;
    /// Null if there is none.
    Jobserver* jobserver;
    std::vector<std::string> record_paths;
  };

  explicit GovernedRunner(const Surroundings& around);
  ~GovernedRunner() override;

  void update(const Plan::Changes& changes) override;
  State step(Client& client, bool may_start) override;
  void abort() override;
  std::string summary() override { return summary_.describe(governor_->status().budget.abilities); }

 private:
  void start_jobs(Client& client, bool may_start);
  void start(const Decision& decision, Client& client);
  /// Records and shows what the governor has done.
  void report_news();
  /// Returns false if the job's end means that the user has interrupted the build.
  bool conclude(Subprocesses::Exit exit, Client& client);
  /// Nothing if the job reported success, or was ended on purpose.
  std::optional<FailureCause> find_failure(const Subprocesses::Exit& exit, const JobMeasurement& measurement);
  void remove_leftovers(JobId job, const JobMeasurement& measurement);
  void close(JobId job);
  void record(EdgeId edge, RecordedJob job);

  const Graph& graph_;
  const Plan& plan_;
  Reporter& reporter_;
  const BuildOptions& options_;
  int slots_;
  Profiler profiler_;
  JobCatalog catalog_;
  Journal& journal_;
  std::unique_ptr<Subprocesses> subprocesses_;
  LiveGovernor governor_;
  StartLimiter start_limiter_;
  Recorder recorder_;
  MemorySummary summary_;
  /// The running jobs. For one with later steps, the value is the mtime that its compiler's output had at the start.
  std::map<JobId, Mtime> running_;
  /// The jobs that have crashed in a way that may or may not have been for lack of memory.
  std::set<JobId> crashed_;
  std::vector<bool> recorded_;
  /// A job or a process waits for something that no event announces, such as a token.
  bool must_poll_ = false;
};

}  // namespace memninja
