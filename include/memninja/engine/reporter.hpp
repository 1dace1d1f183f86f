// Passes what happens in a build to `Status`, which prints it, and under `memninja-run` to that run's folder too. The
// folder outlives the build, so it gets the names of outputs and never a command or a description.

#pragma once

#include "memninja/record/run_folder.hpp"
#include "memninja/status/status.hpp"

namespace memninja {

class Reporter {
 public:
  /// `folder` may be null.
  Reporter(const BuildOptions& options, RunFolder* folder);

  [[nodiscard]] Status& status() { return status_; }
  /// Where a copy of the record goes; nothing for a build that is one of CMake's checks.
  [[nodiscard]] std::optional<std::string> new_record_path() const;

  // These are `Status`'s own; see there.
  void started(CommandReport& report);
  void finished(CommandReport& report, std::string_view output, std::optional<Seconds> earlier, Seconds taken);
  void failed(const CommandReport& report, std::string_view outputs, int code, std::string_view summary);
  void show_output(std::string_view output);
  void aside(std::string_view message);
  void no_work();
  void end_build(std::string_view summary);

  /// Whether anybody would see `show_memory` now.
  [[nodiscard]] bool is_due_for_memory(bool holds_jobs_back) const;
  void show_memory(const MemoryStatus& memory, const std::vector<LiveJob>& jobs);
  /// An aside that `memninja-run` shows too, if the user cannot see this build's output.
  void notify(std::string_view message);
  /// Tells `memninja-run` why the build will fail.
  void blame(std::string_view file, std::string_view message, bool for_lack_of_memory);

 private:
  void log(std::string_view lines);
  void post(RunEvent event);
  void post_progress();

  Status status_;
  RunFolder* folder_;
  /// The build is one of CMake's or meson's checks, which are meant to fail at times.
  bool is_check_;
  /// The user cannot see this build's output, so `memninja-run` is to show its progress.
  bool is_hidden_;
  Seconds memory_due_ = 0;
  Seconds post_due_ = 0;
};

}  // namespace memninja
