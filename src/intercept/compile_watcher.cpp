// Scans the processes below this one before each of the governor's samples.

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
Outcome outcome_of(const CommandInfo& command, const std::string& directory, const JobMeasurement& measurement,
                   bool kernel_killed, Bytes ceiling) {
  // Its status goes to its parent, so the output has to tell.
  const bool has_failed = !command.output.empty() && command.output != "-" && !command.output.starts_with("/dev/") &&
                          read_file_head(join_path(directory, command.output), 0).size == 0;
  const bool reached_limit = measurement.observation.curve.peak() > ceiling / 4 * 3;
  return measurement.was_ended || (kernel_killed && (has_failed || reached_limit)) ? Outcome::kKilled
         : has_failed                                                              ? Outcome::kFailed
         : command.cached && !measurement.had_back_end                             ? Outcome::kCached
                                                                                   : Outcome::kSucceeded;
}

}  // namespace

CompileWatcher::CompileWatcher(RunFolder* folder, const std::optional<MemoryCap>& cap,
                               const std::optional<std::string>& profiles)
    : folder_(folder),
      profiler_(profiles),
      nvcc_flags_(nvcc_flags_in_environment()),
      governor_({}, cap, make_process_guard()) {}

void CompileWatcher::keep_watching() {
  governor_.keep_ticking([this] { return scanner_.request(); });
}

std::optional<CompileWatcher::NewJob> CompileWatcher::as_new_job(const ProcessSample& process,
                                                                 const ProcessSample& parent) {
  const bool is_step = is_build_tool(parent.name) && !is_build_tool(process.name);
  // sccache's compilers run in its daemon, where they are found by their own names.
  const bool is_named = is_compiler(process.name) || (is_compiler_cache(process.name) && process.name != "sccache");
  const bool is_name_cut = process.name.size() >= ProcessSample::kShortestCutName;
  if (!is_step && !is_named && !is_name_cut) return std::nullopt;
  std::vector<std::string> arguments = tree_->arguments(process.id);
  // A process has its name before it has its arguments, so it is left to the next scan.
  if (arguments.empty()) return std::nullopt;
  const bool is_compile = is_named || (is_name_cut && is_compiler(arguments.front()));
  if (!is_step && !is_compile) return std::nullopt;
  return NewJob{process, parent.id, std::move(arguments), is_compile};
}

void CompileWatcher::scan() {
  const std::vector<ProcessId> other_builds = governor_->other_builds();
  for (auto& [id, watched] : watched_) watched.is_seen = false;
  tree_->refresh();
  const ProcessId self = own_process();
  const auto is_other_build = [&](ProcessId process) {
    return std::ranges::find(other_builds, process) != other_builds.end();
  };
  const std::vector<ProcessSample> processes =
      tree_->measure({&self, 1}, is_other_build, ProcessTree::Detail::kNamesOnly);

  const std::scoped_lock lock(mutex_);
  std::vector<bool> is_in_compile(processes.size());
  std::vector<NewJob> fresh;
  for (std::size_t i = 1; i < processes.size(); ++i) {
    const ProcessSample& process = processes[i];
    const std::size_t parent = process.parent.value_or(0);
    is_in_compile[i] = is_in_compile[parent];
    if (is_in_compile[i]) continue;
    const auto known = watched_.find(process.id);
    if (known != watched_.end() && known->second.birth == process.birth && known->second.name == process.name) {
      known->second.is_seen = true;
      is_in_compile[i] = known->second.is_compile;
      continue;
    }
    if (std::optional<NewJob> job = as_new_job(process, processes[parent])) {
      is_in_compile[i] = job->is_compile;
      fresh.push_back(std::move(*job));
    }
  }
  take_news();
  std::erase_if(watched_, [&](const auto& entry) {
    if (!entry.second.is_seen) finish(entry.second);
    return !entry.second.is_seen;
  });
  if (recorder_)
    recorder_->live().update(
        [this] { return live_jobs(*governor_, [this](JobId job) { return name_of_compile(job); }); });
  if (fresh.empty()) return;
  int slots = 0;
  for (const ProcessSample& process : processes) {
    if (is_build_tool(process.name)) slots = std::max(slots, job_count_in(tree_->arguments(process.id)));
  }
  for (const NewJob& job : fresh) adopt(job, slots);
  recorder_->note_callers(fresh.front().parent);
}

std::string CompileWatcher::name_of_compile(JobId job) const {
  const auto found = std::ranges::find(watched_, job, [](const auto& entry) { return entry.second.job; });
  return found != watched_.end() && found->second.is_compile ? found->second.profiled.name() : "";
}

void CompileWatcher::take_news() {
  const Governor::News news = governor_->take_news();
  if (!recorder_) return;
  recorder_->note(news);
  summary_.count(news);
  for (const Governor::Event& event : news.events) {
    if (diagnostics_enabled()) diagnose("{}", explain_event(event, "a job"));
    const std::string name = event.decision.action == Action::kAnnounce ? name_of_compile(event.decision.job) : "";
    if (!name.empty()) notices_.push_back(notice_for(event.decision, name));
  }
}

void CompileWatcher::adopt(const NewJob& job, int slots) {
  const auto& [process, parent, arguments, is_compile] = job;
  Watched watched{{}, process.birth, process.name, is_compile, tree_->directory(process.id)};
  CommandInfo command = is_compile ? read_arguments(arguments, nvcc_flags_) : CommandInfo{.program = process.name};
  const std::string output = command.output.empty() ? process.name : command.output;
  watched.profiled = profiler_.describe(std::move(command), {watched.directory, output});
  profiler_.look_for_cache(watched.profiled.command);
  // make compiles one project in many directories.
  if (watched.profiled.key.project.starts_with(directory_ + "/")) watched.profiled.key.project = directory_;
  watched.spec = profiler_.specify(watched.profiled, watched.profiled.command.is_compiler());
  // Only whoever started it could run it again.
  watched.spec.is_plain = false;
  if (is_compile) watched.spec.job_class = JobClass::kCompiler;
  if (!recorder_) {
    governor_->take_news();
    recorder_.emplace(folder_ != nullptr ? std::vector{folder_->new_record_path()} : std::vector<std::string>(),
                      RecordHeader{directory_, governor_->now(), usable_cores()});
  }
  watched.job = governor_->adopt(watched.spec, {.process = process.id, .hands_over_compilers = !is_compile}, slots);
  watched.spec.estimate = {};
  totals_.running += is_compile ? 1 : 0;
  watched_.emplace(process.id, std::move(watched));
}

void CompileWatcher::finish(const Watched& watched) {
  const CommandInfo& command = watched.profiled.command;
  const bool kernel_killed = governor_->saw_kernel_kill(watched.job);
  const JobMeasurement measurement = governor_->finish(watched.job, kernel_killed);
  const Budget budget = governor_->status().budget;
  const Outcome outcome = outcome_of(command, watched.directory, measurement, kernel_killed, budget.view.ceiling);
  const std::optional<Decision> verdict = governor_->end(watched.job, is_success(outcome) ? outcome : Outcome::kFailed);
  recorder_->end_run(watched.job, measurement, outcome, governor_->now());
  RecordedJob recorded = recorder_->close(watched.job, watched.profiled, watched.spec);
  totals_.running -= watched.is_compile ? 1 : 0;
  // Such as `cc --version`, or a process that had ended before its directory could be read.
  const bool is_query = recorded.peak() < kSmallestReportedStep &&
                        (watched.directory.empty() || (command.source.empty() && command.output.empty()));
  if (is_query || is_directory_of_checks(watched.directory + "/") || contains(command.source, "conftest.")) {
    totals_.checks += watched.is_compile && !is_query ? 1 : 0;
    return;
  }
  if (!watched.is_compile && recorded.peak() < kSmallestReportedStep) return;

  if (command.is_compiler()) profiler_.learn(watched.profiled, measurement.observation, outcome);
  const std::string name = watched.profiled.name();
  summary_.count_peak(name, recorded.peak());
  totals_.finished += watched.is_compile ? 1 : 0;
  if (outcome == Outcome::kKilled && totals_.killed_file.empty()) {
    summary_.count_failure();
    totals_.killed_file = name;
    const MemoryFailure failure{watched.profiled, measurement, budget};
    totals_.killed_message = verdict ? failure.after_giving_up(*verdict) : failure.in_another_build();
  }
  recorded.id = watched.job.value;
  recorded.output = !command.source.empty() ? command.source : !command.output.empty() ? command.output : watched.name;
  recorder_->write(recorded);
  if (folder_ != nullptr)
    folder_->log(text("{}: {} in {}\n", recorded.command, format_bytes(recorded.peak()),
                      format_duration(recorded.curve.duration)));
}

void CompileWatcher::stop(bool interrupted) {
  governor_.stop_ticking();
  scanner_.stop();
  if (interrupted) governor_->give_up();
  take_news();
  for (const auto& [id, watched] : std::exchange(watched_, {})) finish(watched);
  take_news();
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
