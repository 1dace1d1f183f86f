#include "memninja/engine/supervisor.hpp"

#include "memninja/base/diagnostics.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/toolchain/failure_cause.hpp"
#include "memninja/toolchain/leftovers.hpp"

namespace memninja {

namespace {

/// The descriptors that a build needs besides one for each job.
constexpr int kOwnDescriptors = 28;
/// Compilers stop growing at once on SIGTERM, and need this long to remove their files. Other commands may not stop.
constexpr Seconds kCompilerGrace = 0.3;
constexpr Seconds kCommandGrace = 0.05;
/// Jobs that start this close together share one reading of the kernel's count of kills.
constexpr Seconds kKillCountLifetime = 0.005;
/// The code of a job that the kernel killed, or would have.
constexpr int kExitKilled = 137;

}  // namespace

Supervisor::Supervisor(const Surroundings& around)
    : status_(around.status),
      options_(around.options),
      slots_(std::clamp(descriptor_limit() - kOwnDescriptors, 1, options_.jobs)),
      catalog_(around.graph, around.plan, options_),
      scheduler_(slots_, around.graph.pool_depths()),
      guardian_(around.journal),
      reading_(gauge_.read(now())),
      claim_(options_.cap, reading_),
      start_limiter_(options_.max_load, around.jobserver),
      recorder_(around.record_paths, around.graph, around.plan, catalog_, slots_) {
  ask_for_quick_wakeups();
}

void Supervisor::update(const Plan::Changes& changes) {
  if (!changes.added.empty()) {
    std::size_t id = catalog_.size();
    for (JobSpec& spec : catalog_.add(changes.added))
      scheduler_.step(now(), event::Planned{JobId::at(id++), std::move(spec)});
  }
  for (const EdgeId edge : changes.dropped) scheduler_.step(now(), event::Dropped{catalog_.job_of(edge)});
  for (const EdgeId edge : changes.ready) scheduler_.step(now(), event::Ready{catalog_.job_of(edge)});
}

Runner::State Supervisor::step(Client& client, bool may_start) {
  poll(client, may_start);
  if (meter_.count() == 0 && (!may_start || scheduler_.startable() == 0)) return State::kIdle;

  brief_lookout();
  std::vector<Subprocesses::Exit> exits = processes_.wait(std::max(pacer_.next_glance() - now(), 0.0));
  const Subprocesses::Request request = processes_.take_request();
  bool interrupted = request == Subprocesses::Request::kInterrupt;
  for (const Subprocesses::Exit& exit : exits) lookout_.forget(exit.job);
  if (!exits.empty() && pacer_.is_tight()) brake(true);
  for (Subprocesses::Exit& exit : exits) {
    // Whoever signalled this process may have signalled the job too.
    if (!interrupted || exit.status.succeeded()) interrupted = !conclude(std::move(exit), client) || interrupted;
  }
  if (interrupted) return State::kInterrupted;
  if (request == Subprocesses::Request::kSuspend) suspend();
  return request == Subprocesses::Request::kOutputClosed ? State::kOutputClosed : State::kBusy;
}

void Supervisor::abort() {
  lookout_.forget_all();
  const Seconds ended = now();
  processes_.interrupt_all();
  // The job that made someone press Ctrl-C is the one that they will ask about.
  for (const JobUsage& usage : meter_.usage()) {
    const Job& job = scheduler_.job(usage.job);
    const TreeSampler::Run run = meter_.end(job.id);
    const Curve curve = run.recorder.finish(run.age(ended));
    catalog_.learn(job.id, job.threads(), curve, Outcome::kKilled);
    recorder_.end_run(job, run, curve, Outcome::kKilled, ended);
  }
  start_limiter_.settle(0);
}

void Supervisor::suspend() {
  const Seconds before = monotonic_now();
  processes_.suspend();
  suspended_ += monotonic_now() - before;
}

bool Supervisor::look_at_memory() {
  if (now() < pacer_.next_glance()) return false;
  const bool thrashing = gauge_.read(now()).thrashed_for > reading_.thrashed_for;
  if (!pacer_.glance(now(), gauge_.last().tightest().free(), meter_.count()) && !thrashing) return false;
  if (pacer_.is_urgent()) brake(true);
  holdings_ = meter_.sample(now(), claim_.other_builds(), reading_.has_swap);
  // Read again, so that both figures are of the same moment.
  reading_ = meter_.count() > 0 ? gauge_.read(now()) : gauge_.last();
  meter_.reconcile(holdings_, reading_.tightest().used, now());
  return true;
}

void Supervisor::brake(bool on) {
  if (std::exchange(is_braking_, on) == on) return;
  for (const JobUsage& usage : meter_.usage()) {
    const Job& job = scheduler_.job(usage.job);
    if (job.state != Job::State::kRunning || job.spec.job_class == JobClass::kConsole) continue;
    if (!on) {
      processes_.resume(job.id);
    } else if (job.can_yield() && usage.bytes > 0) {
      processes_.pause(job.id, {});
    }
  }
}

void Supervisor::brief_lookout() {
  lookout_.hand_over({gauge_.last().tightest().free(), pacer_.room(), pacer_.next_glance() + suspended_});
}

void Supervisor::poll(Client& client, bool may_start) {
  if (lookout_.take_alarm()) {
    diagnose("the jobs were stopped while this process was held up");
    brake(true);
    has_news_ = true;
  }
  const Seconds cpu_before = now() < pacer_.next_glance() ? 0 : thread_cpu_time();
  const bool sampled = look_at_memory();
  const int startable = may_start ? scheduler_.startable() : 0;
  const bool awaits_token = startable > 0 && !scheduler_.is_waiting_for_memory();
  if (!sampled && !std::exchange(has_news_, false) && !awaits_token) return;

  const std::vector<JobUsage> usage = meter_.usage();
  const int allowed = start_limiter_.allow(startable, meter_.count(), now());
  budget_ = claim_.consult(reading_, holdings_);
  const std::vector<Decision> decisions = scheduler_.step(now(), event::Poll{budget_.view, usage, allowed});

  const Scheduler::Outlook outlook = scheduler_.outlook();
  claim_.publish(outlook, std::ranges::find(decisions, Action::kStart, &Decision::action) != decisions.end(),
                 suspended_);

  if (sampled) {
    pacer_.charge(cpu_before > 0 ? thread_cpu_time() - cpu_before : 0);
    // A lone job may pass the user's figure.
    const Bytes ceiling = outlook.active > 1 ? budget_.view.ceiling : budget_.view.kernel_ceiling;
    pacer_.sampled(now(), reading_.tightest().free(), ceiling - outlook.held, outlook.active,
                   outlook.waiting > 0 || outlook.held + outlook.growth > ceiling / 2);
    for (const JobUsage& each : usage) {
      const Job& job = scheduler_.job(each.job);
      if (!job.can_yield() || job.state == Job::State::kEvicting) {
        lookout_.forget(job.id);
      } else if (each.bytes > 0) {
        lookout_.watch(job.id, processes_.process_of(job.id));
      }
    }
    brief_lookout();
    recorder_.note_memory(now(), outlook.held, budget_.shown);
    tally_.count_use(outlook.held, budget_.shown);
  }
  if (status_.is_due_for_memory(outlook.waiting + outlook.paused > 0)) {
    status_.show_memory({outlook.held, budget_.shown, outlook.waiting, outlook.paused, scheduler_.time_left()});
  }
  for (const Decision& decision : decisions) carry_out(decision, client);
  brake(false);
  start_limiter_.settle(meter_.count());
  if (sampled) pacer_.acted(now());
  pacer_.replan(now(), meter_.count());
}

void Supervisor::note(const Decision& decision) {
  recorder_.note(decision, now());
  tally_.count(decision, catalog_);
  if (!options_.explain_memory && !diagnostics_enabled()) return;
  const std::string line = explain_decision(decision, catalog_);
  if (line.empty()) return;
  diagnose("{}", line);
  if (options_.explain_memory) status_.aside(line);
}

void Supervisor::carry_out(const Decision& decision, Client& client) {
  const JobId job = decision.job;
  if (decision.action == Action::kPause) {
    processes_.pause(job, meter_[job].members);
    meter_.pause(job, now());
  } else if (decision.action == Action::kResume) {
    processes_.resume(job);
    meter_.resume(job, now());
  } else if (decision.action == Action::kEvict) {
    lookout_.forget(job);
    processes_.terminate(job, meter_[job].members,
                         catalog_[job].command.is_compiler() ? kCompilerGrace : kCommandGrace);
    gauge_.forget_thrashing();
    reading_.thrashed_for = 0;
  }
  note(decision);
  if (decision.action == Action::kStart) start(decision, client);
}

void Supervisor::start(const Decision& decision, Client& client) {
  const JobId job = decision.job;
  const JobCatalog::Entry& entry = catalog_[job];
  const std::string& command = client.begin(entry.edge);
  if (now() - kills_read_at_ > kKillCountLifetime) count_kills();
  const bool console = scheduler_.job(job).spec.job_class == JobClass::kConsole;
  const std::error_code error = processes_.start(
      job, decision.threads < entry.lanes ? with_threads(command, entry.command, decision.threads) : command, console);
  if (error) {
    scheduler_.step(now(), event::Ended{job, Outcome::kNotStarted});
    return start_limiter_.spawn_failed(error, meter_.count(), now());
  }
  start_limiter_.spawn_succeeded();
  meter_.start(job, processes_.process_of(job), now());
  // Any other command may be a nested build, which only a sample can tell.
  if (!console && entry.command.is_compiler()) lookout_.watch(job, processes_.process_of(job));
  kills_before_[job] = kills_;
  recorder_.note_command(job, command);
  diagnose("started {}, expecting {}", catalog_.name(job), format_bytes(decision.needed));
}

void Supervisor::count_kills() {
  kills_ = gauge_.count_kills();
  kills_read_at_ = now();
}

bool Supervisor::saw_kernel_kill(const Subprocesses::Exit& exit) {
  const long long kills_before = kills_before_.extract(exit.job).mapped();
  if (exit.status.succeeded()) return false;
  count_kills();
  return kills_ > kills_before;
}

Outcome Supervisor::judge(const Subprocesses::Exit& exit, Bytes peak, bool kernel_killed) const {
  const Job& job = scheduler_.job(exit.job);
  const CommandInfo& command = catalog_[exit.job].command;
  // Even with status 0, since a command may catch the signal and leave half an output.
  if (job.state == Job::State::kEvicting) return Outcome::kEvicted;
  if (exit.status.succeeded()) {
    return command.cached && looks_like_cache_hit(peak, job.spec.estimate, job.chosen()) ? Outcome::kSucceededCheaply
                                                                                         : Outcome::kSucceeded;
  }
  const FailureCause death = find_failure_cause(command, exit.status, exit.output, kernel_killed);
  if (death == FailureCause::kOwnFault || job.spec.job_class == JobClass::kConsole) return Outcome::kFailed;
  return death == FailureCause::kKilled ? Outcome::kKilled : Outcome::kRefused;
}

bool Supervisor::conclude(Subprocesses::Exit exit, Client& client) {
  const Job& job = scheduler_.job(exit.job);
  const JobCatalog::Entry& entry = catalog_[exit.job];
  const TreeSampler::Run run = meter_.end(exit.job);
  const Curve curve = run.recorder.finish(run.age(now()));
  const int threads = job.threads();
  const bool kernel_killed = saw_kernel_kill(exit);
  Outcome outcome = judge(exit, curve.peak(), kernel_killed);
  if (outcome == Outcome::kFailed && exit.status.was_interrupted()) {
    client.abandon(entry.edge);
    return false;
  }

  has_news_ = true;
  start_limiter_.job_ended();
  catalog_.learn(job.id, threads, curve, outcome);
  const Bytes peak = recorder_.end_run(job, run, curve, outcome, now());
  CommandResult result{.status = exit.status,
                       .output = std::move(exit.output),
                       .may_be_cut_short = kernel_killed || exit.status.was_signalled()};
  if (outcome > Outcome::kFailed) {
    client.discard(entry.edge);
    for (const std::string& path : find_leftovers(entry.command, catalog_.output(job.id), run.last_alive))
      real_disk().remove(path);
  }
  if (outcome == Outcome::kRefused && (entry.command.sets_ulimit || address_space_limit())) {
    result.memory_advice = describe_ulimit(job.id, catalog_);
    outcome = Outcome::kFailed;
  }

  for (const Decision& decision : scheduler_.step(now(), event::Ended{job.id, outcome})) {
    note(decision);
    if (decision.action == Action::kRetry) {
      status_.aside(describe_retry(decision, job, outcome, threads, catalog_));
      return true;
    }
    result.memory_advice = describe_defeat(decision, job, outcome, catalog_, budget_);
    if (outcome == Outcome::kEvicted) result = {{kExitKilled}, "", std::move(result.memory_advice)};
  }
  tally_.count_peak(job.id, peak);
  recorder_.close(job.id);
  client.finish(entry.edge, std::move(result));
  return true;
}

}  // namespace memninja
