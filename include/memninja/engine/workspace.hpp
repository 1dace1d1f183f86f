// Loads a manifest and its logs.

#pragma once

#include <future>
#include <memory>
#include <string>
#include <thread>

#include "memninja/graph/graph.hpp"
#include "memninja/logs/build_log.hpp"
#include "memninja/logs/deps_log.hpp"
#include "memninja/plan/stat_ahead.hpp"

namespace memninja {

/// A manifest and its logs. While a long manifest is parsed, a second thread reads the logs and stats the files that
/// they name.
class Workspace {
 public:
  /// Parses the manifest. `wants_logs` says that `open_logs` will follow.
  Workspace(Disk& disk, std::string_view manifest, bool keep_phony_cycles, bool wants_logs);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { drop_stat_ahead(); }

  /// Reports damage to the logs. If `may_write`, also mends it, and clears up after a build that died.
  void open_logs(bool may_write);
  /// Rewrites both logs without what the manifest no longer needs.
  void recompact();

  [[nodiscard]] Disk& disk() { return disk_; }
  [[nodiscard]] Graph& graph() { return graph_; }
  [[nodiscard]] BuildLog& build_log() { return *build_log_; }
  [[nodiscard]] DepsLog& deps_log() { return *deps_log_; }
  /// The path of one of the files that are kept in `builddir`.
  [[nodiscard]] std::string state_path(std::string_view name) const;

  /// Null if there is none. It must be dropped before any file or log changes.
  [[nodiscard]] StatAhead* stat_ahead() { return stat_ahead_.get(); }
  void drop_stat_ahead();
  /// Starts it anew, if the manifest is long enough for that to pay.
  void renew_stat_ahead();

 private:
  void read_logs(const std::string& directory);
  void start_reading_ahead();
  void recompact_build_log();
  void recompact_deps_log();

  Disk& disk_;
  Graph graph_;
  std::unique_ptr<BuildLog> build_log_;
  std::unique_ptr<DepsLog> deps_log_;
  std::unique_ptr<StatAhead> stat_ahead_;
  /// Where the second thread looked for the logs; a later line of the manifest may have moved them.
  std::optional<std::string> directory_read_ahead_;
  std::future<void> logs_read_;
  std::jthread helper_;
};

}  // namespace memninja
