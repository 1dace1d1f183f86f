#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memninja/record/run_folder.hpp"

namespace memninja {

/// Follows the builds under one command, and tells the user what pip hides.
class RunReport {
 public:
  enum class Ending { kSucceeded, kFailed, kInterrupted, kUnknown };

  explicit RunReport(RunFolder& folder);

  /// Takes in new events, and redraws the progress line on a terminal.
  void follow();
  /// `expects_build` says whether it is news that none was seen.
  void conclude(Ending ending, bool expects_build);

 private:
  void take(RunEvent event);
  void draw(std::string_view line);
  [[nodiscard]] std::string why_no_build() const;
  void summarise_builds() const;

  RunFolder& folder_;
  bool on_terminal_;
  bool has_drawn_ = false;
  Seconds began_ = monotonic_now();
  /// The latest event of each build that has not ended, by its process.
  std::map<int, RunEvent> running_;
  std::vector<RunEvent> ended_;
  std::optional<RunEvent> failure_;
  /// The command put up with that failure, so a later one is more likely what ended it.
  bool went_on_after_failure_ = false;
  std::optional<RunEvent> failed_check_;
  bool version_was_asked_ = false;
  bool saw_check_ = false;
  bool saw_no_work_ = false;
};

}  // namespace memninja
