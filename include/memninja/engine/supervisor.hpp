#pragma once

#include <map>
#include <string>
#include <vector>

#include "memninja/engine/memory_messages.hpp"
#include "memninja/engine/recorder.hpp"
#include "memninja/engine/runner.hpp"
#include "memninja/engine/start_limiter.hpp"
#include "memninja/governor/memory_watchdog.hpp"
#include "memninja/governor/sample_timer.hpp"
#include "memninja/platform/subprocesses.hpp"
#include "memninja/status/status.hpp"

namespace memninja {

/// Runs commands for real: feeds the scheduler what the system shows, and carries out its decisions.
class Supervisor final : public Runner {
 public:
  struct Surroundings {
    const Graph& graph;
    const Plan& plan;
    Status& status;
    const BuildOptions& options;
    const Journal& journal;
    /// Null if there is none.
    Jobserver* jobserver;
    std::vector<std::string> record_paths;
  };

  explicit Supervisor(const Surroundings& around);

  void update(const Plan::Changes& changes) override;
  State step(Client& client, bool may_start) override;
  void abort() override;
  std::string summary() override { return tally_.summary(catalog_); }

 private:
  /// Stands still while the build is suspended.
  [[nodiscard]] Seconds now() const { return monotonic_now() - suspended_; }

  void poll(Client& client, bool may_start);
  /// Returns whether it took a new sample.
  bool look_at_memory();
  /// Stops the running jobs until the end of the next poll, since nobody watches them till then; or lets them go on.
  void brake(bool on);
  void brief_lookout();
  void carry_out(const Decision& decision, Client& client);
  void note(const Decision& decision);
  void start(const Decision& decision, Client& client);
  /// Returns false if the job's end means that the user has interrupted the build.
  bool conclude(Subprocesses::Exit exit, Client& client);
  void count_kills();
  /// Whether the job failed, and the kernel killed something while it ran.
  bool saw_kernel_kill(const Subprocesses::Exit& exit);
  [[nodiscard]] Outcome judge(const Subprocesses::Exit& exit, Bytes peak, bool kernel_killed) const;
  void suspend();

  Status& status_;
  const BuildOptions& options_;
  int slots_;
  JobCatalog catalog_;
  Scheduler scheduler_;
  Guardian guardian_;
  Subprocesses processes_{guardian_};
  SystemMemory gauge_;
  MemoryReading reading_;
  SharedBudget claim_;
  TreeSampler meter_{catalog_};
  SampleTimer pacer_;
  MemoryWatchdog lookout_;
  StartLimiter start_limiter_;
  Recorder recorder_;
  MemorySummary tally_;

  Holdings holdings_;
  Budget budget_;
  Seconds suspended_ = 0;
  /// Something has happened that the scheduler has not been polled on.
  bool has_news_ = true;
  bool is_braking_ = false;
  /// The kernel's count of kills as last read, and as it stood when each running job started.
  long long kills_ = 0;
  Seconds kills_read_at_ = -1;
  std::map<JobId, long long> kills_before_;
};

}  // namespace memninja
