// Each tick makes a quick check of the kernel's total. If processes could pass the brake before a sample is done, the
// scheduler decides on the last sample first. Then come the sample, the budget, the decisions, and the word to other
// builds, in that order. Last, some of the processes that wait for their release go on.

#include "memninja/governor/governor.hpp"

#include <cstdlib>
#include <utility>

namespace memninja {

namespace {

/// Ticks come ten times a second, so a longer gap means that this process was suspended.
constexpr Seconds kLongestGap = 2;
/// Jobs that start this close together share one reading of the kernel's count of kills.
constexpr Seconds kKillCountLifetime = 0.005;
/// A large process that has been killed shows no memory at once, but the kernel takes this long to free it.
constexpr Seconds kTimeToDie = 0.3;

}  // namespace

Governor::Governor(Platform platform, Scheduler::Machine machine, const std::optional<MemoryCap>& cap)
    : platform_(std::move(platform)),
      scheduler_({machine.slots, platform_.cores, std::move(machine.pool_depths)}, policy_),
      sampler_(platform_.tree, platform_.control),
      timer_(platform_.cores),
      registry_(std::move(platform_.registry), platform_.self),
      own_entry_{.process = platform_.self.value},
      other_builds_(registry_.other_builds()),
      ticked_at_(platform_.clock()) {
  const MemoryReading& reading = platform_.memory.read(now());
  page_file_.observe(reading, {}, now(), policy_);
  if (cap) {
    own_entry_.cap = std::max(cap->amount.of(std::ranges::min(reading.levels, {}, &MemoryLevel::limit).limit), kMiB);
    own_entry_.cap_id = cap->id;
  }
  for (const RegistryEntry& other : other_builds_) {
    if (cap || other.cap == 0 || !platform_.is_ancestor(other.id())) continue;
    own_entry_.cap = other.cap;
    own_entry_.cap_id = other.cap_id;
  }
  decide(reading, std::nullopt);
  publish();
}

Seconds Governor::tick(const std::function<Seconds()>& before_sample) {
  std::unique_lock lock(mutex_);
  if (const Seconds gap = platform_.clock() - std::exchange(ticked_at_, platform_.clock()); gap > kLongestGap)
    suspended_ = suspended_ + gap;
  if (now() < timer_.next_check()) return timer_.next_check() - now();

  if (check()) {
    Seconds began_cpu = platform_.cpu_clock();
    if (before_sample) {
      lock.unlock();
      began_cpu -= before_sample();
      lock.lock();
    }
    sample(began_cpu);
  }
  for (const Decision& decision : releases_.take(room_until_brake_)) release(decision);
  return std::max(timer_.next_check() - now(), 0.0);
}

bool Governor::check() {
  const MemoryReading& reading = platform_.memory.read(now());
  const MemoryLevel& level = reading.tightest();
  const bool is_due = timer_.check(now(), level.free());
  const double slowdown =
      timer_.is_rising() ? std::max(static_cast<double>(platform_.runnable_threads()) / platform_.cores, 1.0) : 1;
  const Bytes unseen = timer_.growth_before_hold(slowdown);
  room_until_brake_ = level.free() - unseen - policy_.headroom_under(level.limit);
  if (room_until_brake_ >= 0) return is_due;
  const bool has_all_braked = scheduler_.status().processes.is_braking && sampler_.process_count() <= decided_for_;
  if (has_all_braked) return is_due;
  decide(reading, unseen);
  // Only a sample lets those go on that the brake has stopped.
  return is_due || scheduler_.status().processes.is_braking;
}

void Governor::sample(Seconds began_cpu) {
  other_builds_ = registry_.other_builds();
  sampler_.sample(now(), other_builds_, has_swap_, parks(), [this] {
    if (now() >= timer_.next_quick_check()) check();
  });
  platform_.memory.set_process_count(sampler_.process_count());
  // It is read again, so that both figures are of the same moment.
  const MemoryReading& reading = platform_.memory.read(now());
  decide(reading, std::nullopt);
  publish();
  // The next sample then measures by the same rule as the decisions after it.
  page_file_.observe(reading, sampler_.holdings(), now(), policy_);

  const Scheduler::Status status = scheduler_.status();
  const MemoryView& view = budget_.view;
  news_.samples.push_back({now(), std::min(status.processes.resident, view.limit), budget_.shown, view.limit});
  const Bytes room =
      status.running_jobs == 0 ? reading.tightest().free() : view.budget - view.promised - status.processes.resident;
  timer_.sampled(
      now(), platform_.cpu_clock() - began_cpu,
      {reading.tightest().free(), room, status.processes.holds_any || status.processes.is_paging || !widened_.empty(),
       own_entry_.cap > 0, status.processes.resident});
}

void Governor::decide(const MemoryReading& reading, std::optional<Bytes> unseen) {
  has_swap_ = reading.has_swap;
  own_entry_.levels = {};
  // The last place stays 0, which is the machine's id.
  for (std::size_t i = 1; i < std::min(reading.levels.size(), own_entry_.levels.size()); ++i)
    own_entry_.levels.at(i - 1) = reading.levels[i].id;
  const Holdings holdings = sampler_.holdings();
  const Bytes foreign_before = budget_.view.foreign;
  budget_ = work_out_budget(reading, page_file_.with_unwritten_pages(reading, holdings), own_entry_, other_builds_,
                            platform_.clock(), policy_, parks());
  if (std::max(scheduler_.status().expected, holdings.resident) > budget_.view.budget / 4 &&
      scheduler_.status().running_jobs > 0)
    platform_.control.prepare();
  budget_.abilities = abilities_ = platform_.control.abilities(Trial::kNone);

  const std::vector<ProcessUsage> usage = sampler_.usage();
  decided_for_ = usage.size();
  measure_parking_speed(usage);
  note_holds_of_grown_processes(usage);
  MemoryView& view = budget_.view;
  // What the jobs have grown since the last sample, and what a dying one still holds, would be put down to others.
  if (holdings.resident < scheduler_.status().processes.resident / 8) collapsed_at_ = now();
  if (unseen || now() - collapsed_at_ < kTimeToDie) view.foreign = std::min(view.foreign, foreign_before);
  view.unseen = unseen.value_or(0);
  view.is_between_samples = unseen.has_value();
  view.can_park = parks();
  view.can_page = abilities_.can_page();
  view.parking_speed = parking_speed_;
  carry_out(scheduler_.poll(now(), view, usage));
}

void Governor::measure_parking_speed(const std::vector<ProcessUsage>& usage) {
  constexpr Seconds kAveragedOver = 1;
  Bytes parked = 0;
  for (const ProcessUsage& process : usage) parked += process.parked + process.paged;
  const bool is_moving = std::ranges::any_of(usage, &ProcessUsage::is_moving);
  if (is_moving && moving_since_) {
    const double weight = std::min((now() - *moving_since_) / kAveragedOver, 0.5);
    parking_speed_ = std::max(
        (1 - weight) * parking_speed_ + static_cast<double>(std::abs(parked - parked_before_)) / kAveragedOver, 1e7);
  }
  parked_before_ = parked;
  moving_since_ = is_moving ? std::optional(now()) : std::nullopt;
}

void Governor::carry_out(std::vector<Decision> decisions) {
  // A process whose release still waits has never gone on, so it need not be held again.
  std::erase_if(decisions,
                [&](const Decision& each) { return each.action == Action::kHold && releases_.withdraw(each); });
  std::vector<ProcessId> to_hold;
  for (const Decision& decision : decisions) {
    if (decision.action == Action::kHold) to_hold.push_back(decision.process);
  }
  sampler_.hold(std::move(to_hold), now(), policy_.small_process);
  for (const Decision& decision : decisions) {
    switch (decision.action) {
      case Action::kPark: platform_.control.park(decision.process, decision.needed); break;
      case Action::kRestore: platform_.control.restore(decision.process); break;
      case Action::kRelease: decision.may_grow ? releases_.add(decision) : release(decision); continue;
      case Action::kPage:
        if (const std::optional<Decision> waiting = releases_.withdraw(decision)) release(*waiting);
        platform_.control.page_out(decision.process, decision.needed);
        break;
      case Action::kEnd: sampler_.end(decision.job, now()); break;
      default: break;
    }
    if (decision.needed >= policy_.small_process) {
      note(decision);
    } else if (decision.action == Action::kHold) {
      small_holds_.insert_or_assign(decision.process, decision);
    }
  }
}

void Governor::release(const Decision& decision) {
  small_holds_.erase(decision.process);
  if (sampler_.release(decision.process, now()) && decision.needed >= policy_.small_process) note(decision);
}

void Governor::note_holds_of_grown_processes(const std::vector<ProcessUsage>& usage) {
  auto earlier = std::exchange(small_holds_, {});
  for (const ProcessUsage& process : usage) {
    auto hold = earlier.extract(process.id);
    if (hold && process.size() >= policy_.small_process) {
      hold.mapped().needed = process.size();
      note(hold.mapped());
    } else {
      small_holds_.insert(std::move(hold));
    }
  }
}

void Governor::note(const Decision& decision) {
  news_.events.push_back({now(), decision, std::string(sampler_.program_of(decision.process))});
}

void Governor::publish() {
  const Scheduler::Status status = scheduler_.status();
  own_entry_.updated = platform_.clock();
  own_entry_.held = status.processes.resident;
  const Bytes limit = own_entry_.cap > 0 ? std::min(own_entry_.cap, budget_.view.limit) : budget_.view.limit;
  own_entry_.growth =
      std::max<Bytes>(status.processes.planned - status.processes.resident, 0) + policy_.lead_under(limit);
  own_entry_.oldest_start = status.oldest_start ? *status.oldest_start + suspended_ : RegistryEntry::kNever;
  registry_.publish(own_entry_);
}

JobId Governor::add(JobSpec spec) {
  std::unique_lock lock(mutex_);
  // What works decides whether to widen a job, whether a large one may start, and what is said of one that is too
  // large.
  const Bytes peak = std::max(spec.estimate.curve.peak(), spec.estimate.at_least);
  if (spec.spare_width > 1 || peak > budget_.view.budget / 16) {
    const Trial trial = peak > budget_.view.budget ? Trial::kWithDisk : Trial::kInMemory;
    lock.unlock();
    Abilities abilities = platform_.control.abilities(trial);
    lock.lock();
    abilities_ = std::move(abilities);
  }
  if (parks() != budget_.view.can_park || abilities_.can_page() != budget_.view.can_page)
    decide(platform_.memory.read(now()), 0);
  return scheduler_.add(std::move(spec));
}

void Governor::make_ready(JobId job) {
  const std::scoped_lock lock(mutex_);
  scheduler_.make_ready(job);
}

void Governor::drop(JobId job) {
  const std::scoped_lock lock(mutex_);
  scheduler_.drop(job);
}

int Governor::startable() {
  const std::scoped_lock lock(mutex_);
  return scheduler_.startable();
}

void Governor::set_usable_slots(int count) {
  const std::scoped_lock lock(mutex_);
  scheduler_.set_usable_slots(count);
}

std::vector<Decision> Governor::start_jobs(int allowed) {
  const std::scoped_lock lock(mutex_);
  std::vector<Decision> decisions = scheduler_.start_jobs(now(), allowed);
  for (const Decision& decision : decisions) note(decision);
  std::erase_if(decisions, [](const Decision& decision) { return decision.action != Action::kStart; });
  return decisions;
}

void Governor::watch(JobId job, JobRoot root, bool is_widened) {
  sampler_.start(job, std::move(root), now(), is_widened);
  timer_.expect_growth(now(), budget_.view.budget - budget_.view.promised - scheduler_.status().processes.resident);
  if (is_widened) widened_.insert(job);
  if (now() - kills_read_at_ > kKillCountLifetime) {
    kills_ = platform_.memory.count_kills();
    kills_read_at_ = now();
  }
  kills_at_start_[job] = kills_;
}

void Governor::started(const Decision& start, JobRoot root) {
  const std::scoped_lock lock(mutex_);
  watch(start.job, std::move(root), start.width > 1);
}

JobId Governor::adopt(JobSpec spec, JobRoot root, int slots) {
  const bool is_widened = spec.spare_width > 1;
  const JobId job = add(std::move(spec));
  const std::scoped_lock lock(mutex_);
  scheduler_.adopt(now(), job, slots);
  note({Action::kStart, Reason::kFits, job});
  watch(job, std::move(root), is_widened);
  return job;
}

bool Governor::saw_kernel_kill(JobId job) {
  const std::scoped_lock lock(mutex_);
  kills_ = platform_.memory.count_kills();
  return kills_ > kills_at_start_.at(job);
}

JobMeasurement Governor::finish(JobId job, bool has_failed) {
  const std::scoped_lock lock(mutex_);
  widened_.erase(job);
  kills_at_start_.erase(job);
  JobMeasurement measurement = sampler_.finish(job, now());
  // While a process dies, its size and the kernel's total disagree. Only now do they tell how much room the job had.
  if (has_failed || measurement.was_ended) decide(platform_.memory.read(now()), 0);
  return measurement;
}

std::optional<Decision> Governor::end(JobId job, Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  return scheduler_.end(job, outcome);
}

void Governor::give_up() {
  const std::scoped_lock lock(mutex_);
  sampler_.kill_held_compilers();
}

Governor::News Governor::take_news() {
  const std::scoped_lock lock(mutex_);
  news_.findings = sampler_.take_findings();
  return std::exchange(news_, {});
}

Governor::Status Governor::status() {
  const std::scoped_lock lock(mutex_);
  return {scheduler_.status(), budget_};
}

std::vector<Governor::JobState> Governor::running_jobs() {
  const std::scoped_lock lock(mutex_);
  std::vector<JobState> jobs;
  for (const auto& [id, job] : scheduler_.running_jobs()) {
    const bool is_held = job.held_workers > 0 && job.running_workers == 0;
    jobs.push_back({id, now() - job.started, job.size,
                    is_held        ? (job.parked > 0 ? "parked" : "held")
                    : job.is_paged ? "from disk"
                                   : "running"});
  }
  std::ranges::stable_sort(jobs, std::greater{}, &JobState::age);
  return jobs;
}

std::optional<Seconds> Governor::time_left() {
  const std::scoped_lock lock(mutex_);
  return scheduler_.time_left(now());
}

std::vector<ProcessId> Governor::other_builds() {
  const std::scoped_lock lock(mutex_);
  std::vector<ProcessId> processes;
  for (const RegistryEntry& other : registry_.other_builds()) processes.push_back(other.id());
  return processes;
}

}  // namespace memninja
