#include "memninja/intercept/report.hpp"

#include <filesystem>

#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

RunReport::RunReport(RunFolder& folder) : folder_(folder), on_terminal_(is_capable_terminal(Stream::kError)) {}

void RunReport::take(RunEvent event) {
  using Kind = RunEvent::Kind;
  version_was_asked_ = version_was_asked_ || event.kind == Kind::kVersionAsked;
  saw_no_work_ = saw_no_work_ || event.kind == Kind::kNoWork;
  saw_check_ = saw_check_ || event.is_check;
  if (event.is_check) {
    if (event.kind == Kind::kFailure && (!failed_check_ || failed_check_->process != event.process))
      failed_check_ = std::move(event);
  } else if (event.kind == Kind::kBuildStarted || event.kind == Kind::kProgress) {
    went_on_after_failure_ = went_on_after_failure_ || (failure_ && running_.empty());
    running_[event.process] = std::move(event);
  } else if (event.kind == Kind::kBuildEnded) {
    running_.erase(event.process);
    ended_.push_back(std::move(event));
  } else if (event.kind == Kind::kFailure && (!failure_ || went_on_after_failure_)) {
    went_on_after_failure_ = false;
    failure_ = std::move(event);
  }
}

void RunReport::follow() {
  for (RunEvent& event : folder_.take_events()) take(std::move(event));
  int finished = 0;
  int total = 0;
  std::string memory;
  for (const auto& [process, event] : running_) {
    // A build that has the terminal itself sends no progress.
    if (event.kind != RunEvent::Kind::kProgress) continue;
    finished += event.finished;
    total += event.total;
    if (!event.subject.empty()) memory = ", " + event.subject;
  }
  draw(total == 0 ? ""
                  : text("memninja: [{}/{}] {}{}  ", finished, total, format_duration(monotonic_now() - began_),
                         printable(memory)));
}

void RunReport::draw(std::string_view line) {
  if (!on_terminal_ || (line.empty() && !has_drawn_)) return;
  const int columns = terminal_columns(Stream::kError);
  print_to_stderr(text("\r{}\x1B[K", columns > 1 ? line.substr(0, columns - 1) : line));
  has_drawn_ = !line.empty();
}

std::string RunReport::why_no_build() const {
  const auto saw = [&](const char* file) { return real_disk().mtime(text("{}/{}", folder_.path(), file)) != 0; };
  if (saw_no_work_) return "ninja ran, and everything was up to date";
  const std::string asked = version_was_asked_ && !saw_check_ ? "ninja was only asked for its version, and " : "";
  if (saw("saw-make"))
    return asked + "the build used Makefiles. If CMake chose them, set MEMNINJA_CMAKE_NINJA=1 and try again";
  if (saw_check_) return "it ended while CMake was still checking the compilers";
  if (saw("saw-compiler")) return asked + "the compilers ran without ninja, as they do under distutils or setuptools";
  return asked + "nothing was compiled. Most likely a prebuilt wheel was used, or the package is pure Python";
}

void RunReport::summarise_builds() const {
  int finished = 0;
  int total = 0;
  bool was_short = false;
  for (const RunEvent& build : ended_) {
    finished += build.finished;
    total += build.total;
    was_short = was_short || !build.subject.empty();
  }
  if (!ended_.empty()) {
    report_aside(text("ran {} of {} in {} ({}){}", finished, counted(total, "job"), counted(ended_.size(), "build"),
                      format_duration(monotonic_now() - began_), was_short ? "" : "; memory was never short"));
  }
  for (const RunEvent& build : ended_) {
    if (!build.subject.empty()) report_aside(build.subject);
  }
}

void RunReport::conclude(Ending ending, bool expects_build) {
  follow();
  draw("");
  const bool has_failed = ending == Ending::kFailed || ending == Ending::kUnknown;
  if (ended_.empty() && running_.empty() && !failure_) {
    if (expects_build && ending != Ending::kInterrupted)
      report_aside(text("no ninja build was intercepted: {}.", why_no_build()));
    if (failed_check_ && ending == Ending::kFailed) {
      return report_aside(
          text("log: {}\n  the last check that failed: {}", folder_.log_path(), printable(failed_check_->message)));
    }
    // A process that the command left running may still want the folder, and copes without it.
    std::error_code error;
    std::filesystem::remove_all(folder_.path(), error);
    return;
  }

  summarise_builds();
  report_aside(text("log: {}", folder_.log_path()));
  if (!has_failed) return;
  if (failure_) {
    const bool by_memory = failure_->for_lack_of_memory;
    report_aside(text("the build failed at {}, and memory was {}the cause:\n  {}", printable(failure_->subject),
                      by_memory ? "" : "not ", by_memory ? failure_->message : printable(failure_->message)));
  } else if (!running_.empty()) {
    report_aside("a build did not end in the usual way; it may have been killed from outside.");
  } else if (ending == Ending::kFailed) {
    report_aside("every ninja build succeeded, so the command failed for another reason.");
  }
}

}  // namespace memninja
