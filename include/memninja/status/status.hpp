#pragma once

#include <string>
#include <vector>

#include "memninja/base/build_options.hpp"
#include "memninja/record/run_folder.hpp"
#include "memninja/status/line_printer.hpp"
#include "memninja/status/status_format.hpp"

namespace memninja {

/// What a user sees of one command.
struct CommandReport {
  std::string command{};
  std::string description{};
  bool console = false;
  /// Why it runs, for `-d explain`.
  std::vector<std::string> explanations{};
};

/// All that a build prints while it runs. Under `memninja-run`, a copy goes to that run's folder.
class Status {
 public:
  Status(const BuildOptions& options, RunFolder* folder);

  /// `earlier` is how long the command took by the build log.
  void planned(std::optional<Seconds> earlier) { count(earlier, 1); }
  void dropped(std::optional<Seconds> earlier) { count(earlier, -1); }
  void started(CommandReport& report);
  void finished(CommandReport& report, std::optional<Seconds> earlier, Seconds taken);
  /// `outputs` has a space after each name.
  void failed(const CommandReport& report, std::string_view outputs, int code);
  void show_output(std::string_view output);
  /// Tells `memninja-run` why the build will fail.
  void blame(std::string_view file, std::string_view message, bool for_lack_of_memory);

  /// A line of memninja's own, on stderr.
  void aside(std::string_view message);
  /// Whether `show_memory` would draw anything now. It is worth asking, since the time left is slow to work out.
  [[nodiscard]] bool is_due_for_memory(bool holds_jobs_back) const;
  void show_memory(const MemoryStatus& memory);

  void no_work();
  /// `summary` is empty unless memory was short.
  void end_build(std::string_view summary);

  [[nodiscard]] Seconds elapsed() const { return monotonic_now() - began_; }
  /// Whether the build is one of CMake's checks under `memninja-run`.
  [[nodiscard]] bool is_check() const { return is_check_; }
  [[nodiscard]] RunFolder* folder() const { return folder_; }

 private:
  void count(std::optional<Seconds> earlier, int change);
  void count_logged_time(std::optional<Seconds> earlier, int change);
  void print_status(CommandReport& report);
  void draw();
  void log(std::string_view lines);
  void post(RunEvent event);
  void post_progress();

  const BuildOptions& options_;
  RunFolder* folder_;
  bool is_check_;
  std::string format_;
  bool format_shows_memory_;
  bool colour_;
  LinePrinter printer_;
  Progress progress_;
  /// What follows the figures on the status line.
  std::string subject_;
  Seconds began_ = monotonic_now();
  Seconds memory_due_ = 0;
  Seconds post_due_ = 0;
  /// The user cannot see this build's output, so `memninja-run` is to show its progress.
  bool is_hidden_;
};

}  // namespace memninja
