// Each tick makes a quick check of the kernel's total, and then a sample if that is due. Quick checks go on during it.

#include "memninja/governor/governor.hpp"

#include <utility>

#include "memninja/toolchain/programs.hpp"

namespace memninja {

Governor::Governor(Platform platform, const Controller::Machine& machine, const std::optional<MemoryCap>& cap,
                   const Policy& policy)
    : platform_(std::move(platform)),
      policy_(policy),
      registry_(std::move(platform_.registry), platform_.self),
      other_builds_(registry_.other_builds()),
      controller_(machine, first_entry(cap), policy),
      sampler_(platform_.tree, platform_.control, policy) {
  step(Controller::Sample{});
  registry_.publish(controller_.own_entry());
}

RegistryEntry Governor::first_entry(const std::optional<MemoryCap>& cap) const {
  RegistryEntry entry{.process = platform_.self.value};
  if (cap) {
    const Bytes limit = std::ranges::min(platform_.memory.read(now()).levels, {}, &MemoryLevel::limit).limit;
    entry.cap = std::max(cap->amount.of(limit), kMiB);
    entry.cap_id = cap->id;
  }
  for (const RegistryEntry& other : other_builds_) {
    if (cap || other.cap == 0 || !platform_.is_ancestor(other.id())) continue;
    entry.cap = other.cap;
    entry.cap_id = other.cap_id;
  }
  return entry;
}

Seconds Governor::tick() {
  const std::scoped_lock lock(mutex_);
  const Pacing& pacing = controller_.pacing();
  if (now() >= pacing.next_check()) step();
  if (now() >= pacing.next_sample()) sample();
  return std::max(std::min(pacing.next_check(), pacing.next_sample()) - now(), 0.0);
}

void Governor::sample() {
  const Seconds began_cpu = platform_.cpu_clock();
  other_builds_ = registry_.other_builds();
  const MemoryView& view = controller_.budget().view;
  sampler_.sample({now(), other_builds_, has_swap_, view.can_park,
                   controller_.load().was_short || controller_.load().holds_any, [this] {
                     if (now() >= controller_.pacing().next_check()) step();
                   }});
  platform_.memory.set_process_count(sampler_.usage().size());
  step(Controller::Sample{sampler_.usage(), sampler_.holdings(), platform_.cpu_clock() - began_cpu});
  registry_.publish(controller_.own_entry());
  news_.samples.push_back(
      {now(), std::min(controller_.load().resident, view.limit), controller_.budget().shown, view.limit});
}

void Governor::step(std::optional<Controller::Sample> sample) {
  const Seconds time = now();
  const MemoryReading& reading = platform_.memory.read(time);
  has_swap_ = reading.has_swap;
  const Controller::Step result =
      controller_.step(time, {reading, platform_.control.abilities(Trial::kNone), other_builds_,
                              platform_.shared_clock() - time, platform_.runnable_threads(), sample});

  std::vector<ProcessId> to_hold;
  for (const Decision& decision : result.actions) {
    if (decision.action == Action::kHold) to_hold.push_back(decision.process);
  }
  sampler_.hold(std::move(to_hold), time);
  for (const Decision& decision : result.actions) {
    switch (decision.action) {
      case Action::kPark: platform_.control.park(decision.process, decision.needed); break;
      case Action::kRestore: platform_.control.restore(decision.process); break;
      case Action::kRelease: sampler_.release(decision.process, time); break;
      case Action::kPage: platform_.control.page_out(decision.process, decision.needed); break;
      case Action::kEnd: sampler_.end(decision.job, time); break;
      default: break;
    }
  }
  if (result.needs_trials) platform_.control.prepare();
  for (const Decision& event : result.events) note(event);
}

void Governor::note(const Decision& decision) {
  news_.events.push_back({now(), decision, std::string(sampler_.program_of(decision.process))});
}

void Governor::await_trials(const JobSpec& spec, std::unique_lock<std::mutex>& lock) {
  const Trial trial = controller_.trial_needed_for(spec);
  if (trial <= awaited_) return;
  lock.unlock();
  platform_.control.abilities(trial);
  lock.lock();
  awaited_ = std::max(awaited_, trial);
  step();
}

JobId Governor::add(JobSpec spec) {
  std::unique_lock lock(mutex_);
  await_trials(spec, lock);
  return controller_.jobs().add(std::move(spec));
}

std::vector<Decision> Governor::start_jobs(int allowed) {
  const std::scoped_lock lock(mutex_);
  std::vector<Decision> decisions = controller_.start_jobs(now(), allowed);
  for (const Decision& decision : decisions) note(decision);
  std::erase_if(decisions, [](const Decision& decision) { return decision.action != Action::kStart; });
  return decisions;
}

// Jobs that start close together share one reading.
void Governor::count_kills_before(JobId job) {
  if (now() - kills_read_at_ > policy_.shortest_sample) {
    kills_ = platform_.memory.count_kills();
    kills_read_at_ = now();
  }
  kills_at_start_[job] = kills_;
}

void Governor::started(const Decision& start, JobRoot root) {
  const std::scoped_lock lock(mutex_);
  sampler_.start(start.job, std::move(root), now());
  if (start.width > 1) sampler_.meter(start.job).note_widening();
  count_kills_before(start.job);
}

void Governor::watch_below(ProcessId process) {
  const std::scoped_lock lock(mutex_);
  sampler_.watch_below(process, [this](FoundJob found) {
    const bool is_tool = is_build_tool(found.name);
    found.job = controller_.jobs().adopt(now(), found.is_compile, is_tool, is_tool ? job_count_in(found.arguments) : 0);
    count_kills_before(found.job);
    note({Action::kStart, Reason::kFits, found.job});
    return news_.found_jobs.emplace_back(std::move(found)).job;
  });
}

void Governor::describe(JobId job, JobSpec spec) {
  std::unique_lock lock(mutex_);
  await_trials(spec, lock);
  if (spec.spare_width > 1) sampler_.meter(job).note_widening();
  controller_.describe(job, std::move(spec));
}

JobMeasurement Governor::finish(JobId job, bool may_have_failed) {
  const std::scoped_lock lock(mutex_);
  JobMeasurement measurement = sampler_.finish(job, now());
  if (may_have_failed) kills_ = platform_.memory.count_kills();
  measurement.saw_kernel_kill = kills_at_start_.extract(job).mapped() < kills_ && may_have_failed;
  // While a process dies, its size and the kernel's total disagree. Only now do they tell how much room the job had.
  controller_.forget_processes(job);
  if (may_have_failed || measurement.was_ended) step();
  return measurement;
}

std::optional<Decision> Governor::end(JobId job, Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  return controller_.jobs().end(now(), job, outcome);
}

void Governor::give_up() {
  const std::scoped_lock lock(mutex_);
  sampler_.kill_held_compilers();
}

bool Governor::has_found_jobs() {
  const std::scoped_lock lock(mutex_);
  return !news_.found_jobs.empty();
}

Governor::News Governor::take_news() {
  const std::scoped_lock lock(mutex_);
  news_.findings = sampler_.take_findings();
  news_.ended_jobs = sampler_.take_ended_jobs();
  return std::exchange(news_, {});
}

Governor::Status Governor::status() {
  const std::scoped_lock lock(mutex_);
  return {controller_.load(), controller_.budget(), controller_.jobs().waiting()};
}

std::vector<Governor::JobState> Governor::running_jobs() {
  const std::scoped_lock lock(mutex_);
  std::vector<JobState> jobs;
  for (const auto& [id, job] : controller_.jobs().running()) {
    const bool is_held = job.held_workers > 0 && job.running_workers == 0;
    jobs.push_back({id, now() - job.started, job.size,
                    is_held        ? (job.parked > 0 ? "parked" : "held")
                    : job.is_paged ? "from disk"
                                   : "running"});
  }
  std::ranges::stable_sort(jobs, std::greater{}, &JobState::age);
  return jobs;
}

}  // namespace memninja
