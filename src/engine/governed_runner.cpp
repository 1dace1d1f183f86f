// Runs a plan's commands under the governor.

#include "memninja/engine/governed_runner.hpp"

#include "memninja/base/diagnostics.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/toolchain/leftovers.hpp"

namespace memninja {

namespace {

/// The files that a build keeps open besides one for each job.
constexpr int kOwnOpenFiles = 28;
constexpr Seconds kPollInterval = 0.01;
constexpr Seconds kNewsInterval = 0.1;

/// A shell, a compiler's driver, and two programs that it joins with a pipe.
constexpr int kProcessesOfJob = 4;
/// The guardian, and the threads that a build may start.
constexpr int kOwnThreads = 4;

int usable_slots(int wanted) {
  const int slots = std::clamp(open_file_limit() - kOwnOpenFiles, 1, wanted);
  const int processes = room_for_processes(slots * kProcessesOfJob + kOwnThreads);
  return std::max((processes - kOwnThreads) / kProcessesOfJob, 1);
}

}  // namespace

GovernedRunner::GovernedRunner(const Surroundings& around)
    : graph_(around.graph),
      plan_(around.plan),
      reporter_(around.reporter),
      options_(around.options),
      slots_(usable_slots(options_.jobs)),
      profiler_(options_.profiles),
      catalog_(graph_, plan_, profiler_),
      journal_(around.journal),
      governor_(slots_, graph_.pool_depths(), options_.cap,
                [this](ProcessId process, bool on) { subprocesses_->guard(process, on); }),
      start_limiter_(options_.max_load, around.jobserver),
      recorder_(around.record_paths, {catalog_.directory(), governor_->now(), slots_, graph_.pool_depths()}),
      recorded_(graph_.edges.size()) {}

GovernedRunner::~GovernedRunner() {
  for (const JobId job : recorder_.open_jobs()) close(job);
  for (const EdgeId edge : plan_.planned_edges()) {
    if (!recorded_[edge.value]) record(edge, {});
  }
}

void GovernedRunner::update(const Plan::Changes& changes) {
  if (!changes.added.empty()) {
    for (JobSpec& spec : catalog_.add(changes.added)) governor_->add(std::move(spec));
  }
  governor_->with_jobs([&](JobTable& jobs) {
    for (const EdgeId edge : changes.dropped) jobs.drop(catalog_.job_of(edge));
    for (const EdgeId edge : changes.ready) jobs.make_ready(catalog_.job_of(edge));
  });
}

Runner::State GovernedRunner::step(Client& client, bool may_start) {
  if (!subprocesses_) {
    // It catches signals. Until here they end the program at once, however long the plan takes.
    subprocesses_ = make_subprocesses(journal_.path());
    journal_.name_guardian(subprocesses_->guardian());
  }
  const Seconds next_tick = governor_.keep_ticking();
  start_jobs(client, may_start);
  report_news();
  if (running_.empty() && (!may_start || governor_->with_jobs(&JobTable::startable) == 0)) return State::kIdle;

  std::vector<Subprocesses::Exit> exits =
      subprocesses_->wait(std::min(next_tick, must_poll_ ? kPollInterval : kNewsInterval));
  const Subprocesses::Request request = subprocesses_->take_request();
  bool interrupted = request == Subprocesses::Request::kInterrupt;
  for (Subprocesses::Exit& exit : exits) {
    // Whoever interrupted this process may have interrupted the job too.
    if (!interrupted || exit.status.succeeded()) interrupted = !conclude(std::move(exit), client) || interrupted;
  }
  if (interrupted) return State::kInterrupted;
  if (request == Subprocesses::Request::kSuspend) {
    reporter_.status().show_plain_line();
    subprocesses_->suspend();
  }
  return request == Subprocesses::Request::kOutputClosed ? State::kOutputClosed : State::kBusy;
}

void GovernedRunner::start_jobs(Client& client, bool may_start) {
  const auto running = [&] { return static_cast<int>(running_.size()); };
  const int startable = may_start ? governor_->with_jobs(&JobTable::startable) : 0;
  const int before = running();
  for (const Decision& decision : governor_->start_jobs(start_limiter_.allow(startable, before, monotonic_now())))
    start(decision, client);
  // Each extra process of a widened job needs a slot too, and so a token.
  const int extra = std::min(governor_->status().load.extra_processes, slots_ - running());
  const int granted = start_limiter_.allow(extra, running(), monotonic_now());
  start_limiter_.settle(running() + granted);
  governor_->with_jobs(
      [&](JobTable& jobs) { jobs.set_usable_slots(start_limiter_.has_limits() ? running() + granted : slots_); });
  must_poll_ = running() - before < startable || granted < extra;
}

void GovernedRunner::start(const Decision& decision, Client& client) {
  const JobId job = decision.job;
  const JobCatalog::Entry& entry = catalog_[job];
  const CommandInfo& info = entry.profiled.command;
  const std::string& command = client.begin(entry.edge);
  const Mtime output_before = info.has_later_steps && !info.output.empty() ? real_disk().mtime(info.output) : 0;
  const bool console = entry.spec.job_class == JobClass::kConsole;
  const auto [process, error] = subprocesses_->start(
      job, command, console, decision.width > 1 ? variables_for_threads(decision.width) : Variables());
  if (error) {
    governor_->end(job, Outcome::kNotStarted);
    return start_limiter_.spawn_failed(error, catalog_.name(job), static_cast<int>(running_.size()), monotonic_now());
  }
  start_limiter_.spawn_succeeded();
  running_[job] = output_before;
  catalog_.look_for_cache(job);
  governor_->started(decision,
                     {process, console, info.in_daemon ? info.source : "", info.in_daemon ? catalog_.directory() : ""});
  diagnose("started {}", catalog_.name(job));
}

void GovernedRunner::report_news() {
  const Governor::News news = governor_->take_news();
  recorder_.note(news);
  summary_.count(news);
  for (const Governor::Event& event : news.events) {
    const Decision& decision = event.decision;
    if (const std::string notice = notice_for(decision, catalog_.name(decision.job)); !notice.empty())
      reporter_.notify(notice);
    const std::string line =
        options_.explain_memory || diagnostics_enabled() ? explain_event(event, catalog_.name(decision.job)) : "";
    if (line.empty()) continue;
    diagnose("{}", line);
    if (options_.explain_memory) reporter_.aside(line);
  }
  const auto list_jobs = [this] { return live_jobs(*governor_, [this](JobId job) { return catalog_.name(job); }); };
  recorder_.live().update(list_jobs);
  // A short build should not pay for this.
  if (!news.samples.empty()) recorder_.note_callers(own_process());
  const auto [load, budget, waiting] = governor_->status();
  if (!reporter_.is_due_for_memory(waiting + load.held > 0)) return;
  const auto time_left = governor_->with_jobs([&](JobTable& jobs) { return jobs.time_left(governor_->now()); });
  reporter_.show_memory({load.resident, budget.shown, waiting, load.held, time_left, load.parked_processes},
                        list_jobs());
}

void GovernedRunner::abort() {
  if (!subprocesses_) return;
  subprocesses_->interrupt_all([&] { governor_->give_up(); });
  governor_.stop_ticking();
  report_news();
  // The job that made someone press Ctrl-C is the one that they will ask about.
  for (const auto& [job, output_before] : std::exchange(running_, {})) {
    const JobMeasurement measurement = governor_->finish(job);
    profiler_.learn(catalog_[job].profiled, measurement.observation, Outcome::kKilled);
    recorder_.end_run(job, measurement, Outcome::kKilled, governor_->now());
    if (!measurement.holds.empty()) remove_leftovers(job, measurement);
  }
  start_limiter_.settle(0);
}

void GovernedRunner::remove_leftovers(JobId job, const JobMeasurement& measurement) {
  const JobCatalog::Entry& entry = catalog_[job];
  for (const std::string& path :
       find_leftovers(entry.profiled.command, graph_.name(entry.edge), measurement.last_processes))
    real_disk().remove(path);
}

std::optional<FailureCause> GovernedRunner::find_failure(const Subprocesses::Exit& exit,
                                                         const JobMeasurement& measurement) {
  if (exit.status.succeeded() || measurement.was_ended) return std::nullopt;
  const FailureCause cause =
      find_failure_cause(catalog_[exit.job].profiled.command, exit.status, exit.output, measurement.saw_kernel_kill);
  if (cause == FailureCause::kNoProcess && !start_limiter_.run_fewer_than(static_cast<int>(running_.size()) + 1))
    return FailureCause::kOwnFault;
  // A crash that comes again when the job runs alone, with memory to spare, is the compiler's own.
  const bool has_crashed_again = cause == FailureCause::kUnclear && !crashed_.insert(exit.job).second &&
                                 measurement.observation.curve.peak() < governor_->status().budget.view.ceiling / 2;
  return has_crashed_again ? FailureCause::kOwnFault : cause;
}

bool GovernedRunner::conclude(Subprocesses::Exit exit, Client& client) {
  const JobId job = exit.job;
  const JobCatalog::Entry& entry = catalog_[job];
  const CommandInfo& command = entry.profiled.command;
  const Mtime output_before = running_.extract(job).mapped();
  const JobMeasurement measurement = governor_->finish(job, !exit.status.succeeded());
  EndedRun run{job, entry.profiled, measurement, find_failure(exit, measurement)};
  if (run.outcome() == Outcome::kFailed && exit.status.was_interrupted()) {
    client.abandon(entry.edge);
    return false;
  }
  start_limiter_.job_ended();
  run.may_repeat = !is_success(run.outcome()) && may_repeat(entry.spec, command, graph_.name(entry.edge),
                                                            real_disk().identity(command.output).size > 0 &&
                                                                real_disk().mtime(command.output) != output_before);
  Conclusion conclusion = conclude_run(run, *governor_, profiler_, recorder_, summary_);
  if (conclusion.runs_again || is_for_lack_of_memory(conclusion.outcome)) {
    client.discard(entry.edge);
    remove_leftovers(job, measurement);
  }
  if (conclusion.runs_again) {
    if (!conclusion.message.empty()) reporter_.aside(conclusion.message);
    return true;
  }
  CommandResult result{exit.status, std::move(exit.output), "",
                       measurement.saw_kernel_kill || exit.status.was_cut_short()};
  if (conclusion.outcome == Outcome::kEnded) result = {ExitStatus::killed()};
  result.memory_advice = std::move(conclusion.message);
  close(job);
  client.finish(entry.edge, std::move(result));
  return true;
}

void GovernedRunner::close(JobId job) {
  const JobCatalog::Entry& entry = catalog_[job];
  RecordedJob recorded = recorder_.close(job, entry.profiled, entry.spec);
  summary_.count_peak(catalog_.name(job), recorded.peak());
  recorded.output = graph_.name(entry.edge);
  record(entry.edge, std::move(recorded));
}

void GovernedRunner::record(EdgeId edge, RecordedJob job) {
  job.id = edge.value;
  for (const EdgeId need : plan_.producers_of(edge)) job.needs.push_back(need.value);
  recorder_.write(job);
  recorded_[edge.value] = true;
}

}  // namespace memninja
