// All that a build prints while it runs. It does nothing but print.

#pragma once

#include <string>
#include <vector>

#include "memninja/base/build_options.hpp"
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

/// All that a build prints while it runs.
class Status {
 public:
  explicit Status(const BuildOptions& options);

  /// `earlier` is how long the command took by the build log.
  void planned(std::optional<Seconds> earlier) { count(earlier, 1); }
  void dropped(std::optional<Seconds> earlier) { count(earlier, -1); }
  void started(CommandReport& report);
  void finished(CommandReport& report, std::optional<Seconds> earlier, Seconds taken);
  /// `outputs` has a space after each name.
  void failed(const CommandReport& report, std::string_view outputs, int code);
  void show_output(std::string_view output);

  void explain(const std::vector<std::string>& reasons);
  /// A line of memninja's own, on stderr.
  void aside(std::string_view message);
  /// Whether `show_memory` would draw anything. It is worth asking, since the time left is slow to work out.
  [[nodiscard]] bool shows_memory(bool holds_jobs_back) const;
  void show_memory(const MemoryStatus& memory, const std::vector<LiveJob>& jobs);
  /// Takes the time left and the list of jobs off the screen, where the status line is going to stay.
  void show_plain_line();

  void no_work();
  /// `summary` is empty unless memory was short.
  void end_build(std::string_view summary);

  [[nodiscard]] Seconds elapsed() const { return monotonic_now() - began_; }
  [[nodiscard]] const Progress& progress() const { return progress_; }

 private:
  void count(std::optional<Seconds> earlier, int change);
  void count_logged_time(std::optional<Seconds> earlier, int change);
  void print_status(CommandReport& report);
  void print_output(std::string_view output);
  void draw(bool with_details = true);
  [[nodiscard]] bool may_show_details() const;

  const BuildOptions& options_;
  /// The description goes between them.
  std::vector<std::string> formats_;
  bool format_shows_memory_;
  bool has_own_format_;
  bool colour_;
  LinePrinter printer_;
  Progress progress_;
  /// What follows the figures on the status line.
  std::string subject_;
  /// The longest-running jobs.
  std::vector<std::string> rows_;
  bool shows_details_ = false;
  Seconds began_ = monotonic_now();
};

}  // namespace memninja
