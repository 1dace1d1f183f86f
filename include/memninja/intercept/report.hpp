// Follows the builds and the compiles under one command, and tells the user what pip hides.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memninja/intercept/compile_watcher.hpp"
#include "memninja/record/run_folder.hpp"

namespace memninja {

class RunReport {
 public:
  enum class Ending { kSucceeded, kFailed, kInterrupted };

  /// If it `is_quiet`, it says nothing unless something is built. `folder` may be null.
  RunReport(RunFolder* folder, CompileWatcher& compiles, bool is_quiet);

  /// Takes in new events, and shows the progress: in one line on a terminal, and else in a line each minute.
  void follow();
  void conclude(Ending ending);

 private:
  void take(RunEvent event);
  void draw(std::string_view line);
  void name_log();
  void conclude_without_build(Ending ending, int checks);
  void summarise(const CompileWatcher::Totals& compiles);
  void explain_failure(const CompileWatcher::Totals& compiles) const;

  RunFolder* folder_;
  CompileWatcher& compiles_;
  bool is_quiet_;
  bool on_terminal_;
  bool has_drawn_ = false;
  bool has_named_log_ = false;
  Seconds began_ = monotonic_now();
  int minutes_shown_ = 0;
  /// The latest event of each build that has not ended, by its process.
  std::map<std::uint32_t, RunEvent> running_;
  std::vector<RunEvent> ended_;
  std::vector<std::string> notices_;
  std::optional<RunEvent> failure_;
  /// The command put up with that failure, so a later one is more likely what ended it.
  bool went_on_after_failure_ = false;
  std::optional<RunEvent> failed_check_;
  bool saw_check_ = false;
  bool saw_no_work_ = false;
};

}  // namespace memninja
