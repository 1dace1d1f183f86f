// What memninja-run prints while its command runs, and at the end.

#include "memninja/intercept/report.hpp"

#include "memninja/base/file_path.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/terminal.hpp"
#include "memninja/status/status_format.hpp"

namespace memninja {

RunReport::RunReport(RunFolder* folder, CompileWatcher& compiles, bool is_quiet)
    : folder_(folder), compiles_(compiles), is_quiet_(is_quiet), on_terminal_(is_capable_terminal(Stream::kError)) {
  // A job that is killed from outside never gets to its last lines.
  if (!on_terminal_ && !is_quiet_) name_log();
}

void RunReport::name_log() {
  if (folder_ != nullptr) report_aside(text("log: {}", folder_->log_path()));
  has_named_log_ = true;
}

void RunReport::take(RunEvent event) {
  using Kind = RunEvent::Kind;
  saw_no_work_ = saw_no_work_ || event.kind == Kind::kNoWork;
  saw_check_ = saw_check_ || event.is_check;
  if (event.is_check) {
    if (event.kind == Kind::kFailure && (!failed_check_ || failed_check_->process != event.process))
      failed_check_ = std::move(event);
  } else if (event.kind == Kind::kBuildStarted || event.kind == Kind::kProgress) {
    went_on_after_failure_ = went_on_after_failure_ || (failure_ && running_.empty());
    running_[event.process] = std::move(event);
  } else if (event.kind == Kind::kNotice) {
    notices_.push_back(std::move(event.message));
  } else if (event.kind == Kind::kBuildEnded) {
    running_.erase(event.process);
    ended_.push_back(std::move(event));
  } else if (event.kind == Kind::kFailure && (!failure_ || went_on_after_failure_)) {
    went_on_after_failure_ = false;
    failure_ = std::move(event);
  }
}

void RunReport::follow() {
  for (RunEvent& event : folder_ != nullptr ? folder_->take_events() : std::vector<RunEvent>()) take(std::move(event));
  std::ranges::move(compiles_.take_notices(), std::back_inserter(notices_));
  for (const std::string& notice : std::exchange(notices_, {})) {
    draw("");
    report_aside(printable(notice));
  }
  RunEvent all;
  for (const auto& [process, event] : running_) {
    // A build that has the terminal itself sends no progress.
    if (event.kind != RunEvent::Kind::kProgress) continue;
    all.finished += event.finished;
    all.total += event.total;
    if (!event.subject.empty()) all.subject = event.subject;
    if (!event.message.empty()) all.message = event.message;
  }
  std::string count = text("[{}/{}]", all.finished, all.total);
  const CompileWatcher::Totals compiles = compiles_.totals();
  const bool is_building = all.total > 0 || compiles.running > 0;
  if (all.total == 0 && is_building) {
    const Governor::Status status = compiles_.status();
    const MemoryStatus memory{status.load.resident,        status.budget.shown, 0, status.load.held, {},
                              status.load.parked_processes};
    count = text("[{} compiled, {} running]", compiles.finished, compiles.running);
    all.subject = memory.holds_jobs_back() ? memory.describe() : "";
    all.message = memory.describe_for_log();
  }

  const Seconds elapsed = monotonic_now() - began_;
  // Make prints its own progress, so a line of ours would only get in its way until memory is short.
  const bool has_news = all.total > 0 || !all.subject.empty();
  draw(has_news ? text("memninja: {} {}{}{}  ", count, format_duration(elapsed), all.subject.empty() ? "" : ", ",
                       printable(all.subject))
                : "");
  const int minutes = static_cast<int>(elapsed / 60);
  if (on_terminal_ || !is_building || minutes == minutes_shown_) return;
  minutes_shown_ = minutes;
  if (!has_named_log_) name_log();
  report_aside(text("{} {} min{}{}", count, minutes, all.message.empty() ? "" : ", ", printable(all.message)));
}

void RunReport::draw(std::string_view line) {
  if (!on_terminal_ || (line.empty() && !has_drawn_)) return;
  const int columns = terminal_size(Stream::kError).columns;
  print_to_stderr(text("\r{}\x1B[K", columns > 1 ? line.substr(0, columns - 1) : line));
  has_drawn_ = !line.empty();
}

void RunReport::conclude_without_build(Ending ending, int checks) {
  if (!is_quiet_ && ending != Ending::kInterrupted) {
    const std::string_view seen =
        saw_no_work_ ? "ninja ran, and everything was up to date."
        : saw_check_ || checks > 0
            ? "the compilers were only tried out, as when a build is configured."
            : "no compiler was seen. Any that ran for more than a moment would have been, in whatever environment.";
    const bool may_be_prebuilt = ending == Ending::kSucceeded && !saw_no_work_ && !saw_check_ && checks == 0;
    report_aside(
        text("{}{}", seen, may_be_prebuilt ? " If a package was meant to compile, look for a prebuilt wheel." : ""));
  }
  if (failed_check_ && ending == Ending::kFailed) {
    name_log();
    report_aside(text("the last check that failed: {}", printable(failed_check_->message)));
  }
  if (folder_ != nullptr) folder_->note_that_nothing_was_built();
  // A process that the command left running may still want the folder, and copes without it.
  std::error_code error;
  if (folder_ != nullptr && !has_named_log_) std::filesystem::remove_all(file_path(folder_->path()), error);
}

void RunReport::summarise(const CompileWatcher::Totals& compiles) {
  int finished = 0;
  int total = 0;
  std::vector<std::string> shortages = {compiles_.summary()};
  for (const RunEvent& build : ended_) {
    finished += build.finished;
    total += build.total;
    shortages.push_back(build.subject);
  }
  std::erase(shortages, "");
  std::string work = ended_.empty()
                         ? ""
                         : text("ran {} of {} in {}", finished, counted(total, "job"), counted(ended_.size(), "build"));
  if (compiles.finished > 0)
    work += text("{}watched {}", work.empty() ? "" : ", and ", counted(compiles.finished, "compile"));
  if (!work.empty())
    report_aside(text("{} ({}){}", work, format_duration(monotonic_now() - began_),
                      shortages.empty() ? "; memory was never short" : ""));
  for (const std::string& shortage : shortages) report_aside(shortage);
}

void RunReport::explain_failure(const CompileWatcher::Totals& compiles) const {
  if (failure_ && (failure_->for_lack_of_memory || compiles.killed_file.empty())) {
    const bool by_memory = failure_->for_lack_of_memory;
    report_aside(text("the build failed at {}, and memory was {}the cause:\n  {}", printable(failure_->subject),
                      by_memory ? "" : "not ", by_memory ? failure_->message : printable(failure_->message)));
  } else if (!compiles.killed_file.empty()) {
    report_aside(
        text("the build failed at {}, and memory was the cause:\n  {}", compiles.killed_file, compiles.killed_message));
  } else if (!running_.empty()) {
    report_aside("a build did not end in the usual way; it may have been killed from outside.");
  } else if (compiles.finished == 0 && !ended_.empty()) {
    report_aside("every ninja build succeeded, so the command failed for another reason.");
  }
}

void RunReport::conclude(Ending ending) {
  follow();
  draw("");
  const CompileWatcher::Totals compiles = compiles_.totals();
  if (ended_.empty() && running_.empty() && !failure_ && compiles.finished == 0 && compiles_.summary().empty())
    return conclude_without_build(ending, compiles.checks);
  summarise(compiles);
  name_log();
  if (ending == Ending::kFailed) explain_failure(compiles);
}

}  // namespace memninja
