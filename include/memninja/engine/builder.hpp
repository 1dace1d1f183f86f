// Ninja's loop: the files, logs and output around each command. It does not decide when a command runs.

#pragma once

#include <map>
#include <string>

#include "memninja/engine/reported_deps.hpp"
#include "memninja/engine/reporter.hpp"
#include "memninja/engine/runner.hpp"
#include "memninja/engine/workspace.hpp"
#include "memninja/logs/journal.hpp"

namespace memninja {

/// Carries out a plan: prepares each command's files, and afterwards logs it or removes what it left unfinished.
class Builder final : private Runner::Client {
 public:
  struct Result {
    int exit_code = 0;
    /// Why the build stopped; empty if it succeeded.
    std::string reason{};
  };

  /// Running commands are listed in `journal`, unless it is null.
  Builder(Workspace& workspace, Scanner& scanner, Plan& plan, Reporter& reporter, const BuildOptions& options,
          Journal* journal);

  Result run(Runner& runner);

 private:
  /// A command that has been started and is not over for good.
  struct Attempt {
    CommandReport report{};
    Seconds started = 0;
    /// By the file system's clock.
    Mtime stamp = 0;
    bool is_running = false;
    /// A generator's outputs as they were before this run.
    std::vector<FileIdentity> generated{};
  };

  const std::string& begin(EdgeId id) override;
  void discard(EdgeId id) override;
  void abandon(EdgeId id) override;
  void finish(EdgeId id, CommandResult result) override;

  Result work(Runner& runner);
  [[nodiscard]] Result stop_after_failures() const;
  void prepare_files(EdgeId id, Attempt& attempt);
  /// The mtime at which an output survives an interrupt or a crash of memninja.
  [[nodiscard]] Mtime mtime_to_keep(NodeId output, std::string_view depfile) const;
  void remove_unless_at(NodeId output, Mtime mtime);
  void discard_after_interrupt(EdgeId id);
  void end_unfinished(EdgeId id);
  void report_failure(EdgeId id, const Attempt& attempt, const CommandResult& result);
  /// Passes unchanged outputs on to the plan, and returns the mtime to log.
  Mtime restat(const Edge& edge, Mtime stamp);

  void log_success(const Edge& edge, const Attempt& attempt, Mtime mtime, const std::optional<ReportedDeps>& deps);
  [[nodiscard]] bool would_look_finished(const Edge& edge) const;
  [[nodiscard]] std::optional<Seconds> logged_duration(EdgeId id) const;

  Workspace& workspace_;
  Graph& graph_;
  Disk& disk_;
  Scanner& scanner_;
  Plan& plan_;
  Reporter& reporter_;
  Status& status_;
  const BuildOptions& options_;
  Journal* journal_;
  std::string lock_path_;
  std::map<EdgeId, Attempt> attempts_;
  int failures_ = 0;
  int last_failure_code_ = 0;
};

}  // namespace memninja
