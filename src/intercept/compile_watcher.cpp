// Describes the jobs that the governor has found, and reports on them.

#include "memninja/intercept/compile_watcher.hpp"

#include <utility>

#include "memninja/base/diagnostics.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/subprocesses.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

namespace {
/// A step that is no compile is worth reporting only from this size on.
constexpr Bytes kSmallestReportedStep = 16 * kMiB;
constexpr Seconds kNewsInterval = 0.1;

// Its status goes to its parent, so the output has to tell.
std::optional<FailureCause> guess_failure(const CommandInfo& command, const std::string& directory,
                                          const JobMeasurement& measurement, Bytes ceiling) {
  const bool has_failed = !command.output.empty() && command.output != "-" && !command.output.starts_with("/dev/") &&
                          read_file_head(join_path(directory, command.output), 0).size == 0;
  const bool reached_limit = measurement.observation.curve.peak() > ceiling / 4 * 3;
  if (measurement.saw_kernel_kill && (has_failed || reached_limit)) return FailureCause::kKilled;
  return has_failed ? std::optional(FailureCause::kOwnFault) : std::nullopt;
}

}  // namespace

CompileWatcher::CompileWatcher(RunFolder* folder, const std::optional<MemoryCap>& cap,
                               const std::optional<std::string>& profiles)
    : folder_(folder),
      profiler_(profiles),
      nvcc_flags_(nvcc_flags_in_environment()),
      governor_(1, {}, cap, make_process_guard()) {
  governor_->watch_below(own_process());
}

void CompileWatcher::keep_watching() {
  const auto round = [this] {
    take_news();
    return kNewsInterval;
  };
  if (!thread_.keep_running(kNewsInterval, round)) take_news();
  governor_.keep_ticking([this] {
    if (governor_->has_found_jobs()) thread_.wake();
  });
}

std::string CompileWatcher::name_of_compile(JobId job) const {
  const auto watched = watched_.find(job);
  return watched != watched_.end() && watched->second.found.is_compile ? watched->second.profiled.name() : "";
}

void CompileWatcher::take_news() {
  const std::scoped_lock lock(mutex_);
  Governor::News news = governor_->take_news();
  if (!recorder_ && news.found_jobs.empty()) return;
  if (!recorder_) {
    recorder_.emplace(folder_ != nullptr ? std::vector{folder_->new_record_path()} : std::vector<std::string>(),
                      RecordHeader{directory_, news.events.front().time, usable_cores()});
    std::erase_if(news.samples,
                  [&](const Governor::MemorySample& sample) { return sample.time < news.events.front().time; });
  }
  if (!news.found_jobs.empty()) recorder_->note_callers(news.found_jobs.front().parent);
  for (FoundJob& found : news.found_jobs) adopt(std::move(found));
  recorder_->note(news);
  summary_.count(news);
  for (const Governor::Event& event : news.events) {
    if (diagnostics_enabled()) diagnose("{}", explain_event(event, "a job"));
    const std::string name = event.decision.action == Action::kAnnounce ? name_of_compile(event.decision.job) : "";
    if (!name.empty()) notices_.push_back(notice_for(event.decision, name));
  }
  for (const JobId job : news.ended_jobs) finish(watched_.extract(job).mapped());
  recorder_->live().update(
      [this] { return live_jobs(*governor_, [this](JobId job) { return name_of_compile(job); }); });
}

void CompileWatcher::adopt(FoundJob found) {
  CommandInfo command =
      found.is_compile ? read_arguments(found.arguments, nvcc_flags_) : CommandInfo{.program = found.name};
  const std::string output = command.output.empty() ? found.name : command.output;
  ProfiledCommand profiled = profiler_.describe(std::move(command), {found.directory, output});
  profiler_.look_for_cache(profiled.command);
  // make compiles one project in many directories.
  if (profiled.key.project.starts_with(directory_ + "/")) profiled.key.project = directory_;
  JobSpec spec = profiler_.specify(profiled, profiled.command.is_compiler());
  // Only whoever started it could run it again.
  spec.is_plain = false;
  if (found.is_compile) spec.job_class = JobClass::kCompiler;
  governor_->describe(found.job, spec);
  spec.estimate = {};
  totals_.running += found.is_compile ? 1 : 0;
  const JobId job = found.job;
  watched_.emplace(job, Watched{std::move(found), std::move(profiled), std::move(spec)});
}

void CompileWatcher::finish(const Watched& watched) {
  const FoundJob& found = watched.found;
  const CommandInfo& command = watched.profiled.command;
  const JobMeasurement measurement = governor_->finish(found.job, true);
  const Bytes peak = measurement.observation.curve.peak();
  // Such as `cc --version`, or a process that had ended before its directory could be read.
  const bool is_query =
      peak < kSmallestReportedStep && (found.directory.empty() || (command.source.empty() && command.output.empty()));
  const bool is_check =
      !is_query && (is_directory_of_checks(found.directory + "/") || contains(command.source, "conftest."));
  const bool is_reported = !is_query && !is_check && (found.is_compile || peak >= kSmallestReportedStep);
  const auto failure =
      is_reported ? guess_failure(command, found.directory, measurement, governor_->status().budget.view.ceiling)
                  : std::nullopt;
  const Conclusion conclusion = conclude_run({.job = found.job,
                                              .profiled = watched.profiled,
                                              .measurement = measurement,
                                              .failure = failure,
                                              .is_found = true,
                                              .is_worth_a_profile = is_reported && command.is_compiler()},
                                             *governor_, profiler_, *recorder_, summary_);
  RecordedJob recorded = recorder_->close(found.job, watched.profiled, watched.spec);
  if (found.is_compile) {
    --totals_.running;
    totals_.checks += is_check ? 1 : 0;
    totals_.finished += is_reported ? 1 : 0;
  }
  if (!is_reported) return;

  summary_.count_peak(watched.profiled.name(), peak);
  if (conclusion.outcome == Outcome::kKilled && totals_.killed_file.empty()) {
    totals_.killed_file = watched.profiled.name();
    totals_.killed_message = conclusion.message;
  }
  recorded.id = found.job.value;
  recorded.output = !command.source.empty() ? command.source : !command.output.empty() ? command.output : found.name;
  recorder_->write(recorded);
  if (folder_ != nullptr)
    folder_->log(
        text("{}: {} in {}\n", recorded.command, format_bytes(peak), format_duration(recorded.curve.duration)));
}

void CompileWatcher::stop(bool interrupted) {
  governor_.stop_ticking();
  thread_.stop();
  if (interrupted) governor_->give_up();
  take_news();
  while (!watched_.empty()) finish(watched_.extract(watched_.begin()).mapped());
  recorder_.reset();
}

CompileWatcher::Totals CompileWatcher::totals() {
  const std::scoped_lock lock(mutex_);
  return totals_;
}

std::vector<std::string> CompileWatcher::take_notices() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(notices_, {});
}

std::string CompileWatcher::summary() {
  const std::scoped_lock lock(mutex_);
  return summary_.describe(governor_->status().budget.abilities);
}

}  // namespace memninja
