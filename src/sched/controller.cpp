// Each step works out the budget. After a sample, and whenever processes could pass the brake before the next step, it
// decides about every process. Last, some of those that are ready go on.

#include "memninja/sched/controller.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace memninja {

Controller::Controller(const Machine& machine, const RegistryEntry& self, const Policy& policy)
    : policy_(policy),
      cores_(machine.cores),
      self_(self),
      pacing_(machine.cores, policy),
      jobs_(machine.slots, machine.pool_depths, policy, budget_.view, load_),
      table_(policy),
      patience_left_(policy.patience) {}

Controller::Step Controller::step(Seconds now, const Readings& readings) {
  const std::optional<Sample>& sample = readings.sample;
  const Bytes free = readings.memory.tightest().free();
  const Bytes unseen = pacing_.check(now, free, readings.runnable_threads);
  const bool was_braking = load_.is_braking;
  if (sample) {
    if (sample->holdings.resident < scaled(holdings_.resident, policy_.tolerance)) collapsed_at_ = now;
    holdings_ = sample->holdings;
    table_.observe(now, sample->processes, jobs_.running());
  }
  update_budget(now, readings);
  const MemoryView& memory = budget_.view;
  const Bytes until_brake = memory.brake - memory.promised - table_.resident() - unseen;
  if (sample || until_brake < 0) decide(now, unseen, sample.has_value());
  release_some(now, until_brake);
  count_processes();

  if (sample) {
    const bool has_widened = std::ranges::any_of(jobs_.running() | std::views::values, &RunningJob::is_widened);
    pacing_.sampled(now, sample->cost,
                    {free, jobs_.running().empty() ? std::min(free, memory.brake) : room(),
                     load_.holds_any || load_.is_paging || has_widened, load_.resident});
  }
  // Only a sample shows when those can go on that the brake has stopped.
  if (load_.is_braking) was_braking ? pacing_.hurry() : pacing_.sample_at(now);
  update_own_entry(now, readings.clock_offset);
  table_.events.append_range(jobs_.take_announcements());
  const bool may_get_short =
      !jobs_.running().empty() && jobs_.expected() > scaled(memory.budget, 2 * policy_.tolerance);
  return {std::exchange(table_.actions, {}), std::exchange(table_.events, {}), may_get_short};
}

void Controller::update_budget(Seconds now, const Readings& readings) {
  const MemoryReading& reading = readings.memory;
  self_.levels = {};
  // The last place stays 0, which is the machine's id.
  for (std::size_t i = 1; i < std::min(reading.levels.size(), self_.levels.size()); ++i)
    self_.levels.at(i - 1) = reading.levels[i].id;
  const Bytes foreign_before = budget_.view.foreign;
  const bool can_park = readings.abilities.can_park() && !commit_.is_commit_short();
  budget_ = work_out_budget(reading, commit_.with_unwritten_pages(reading, holdings_), self_, readings.other_builds,
                            now + readings.clock_offset, policy_, can_park);
  // The next sample then measures by the same rule as the decisions after it.
  if (readings.sample) commit_.observe(reading, holdings_, now, policy_);
  budget_.abilities = readings.abilities;

  MemoryView& memory = budget_.view;
  memory.can_page = readings.abilities.can_page();
  // What the jobs have grown since the last sample, and what a dying one still holds, would be put down to others.
  const bool may_be_dying =
      collapsed_at_ && now - *collapsed_at_ < policy_.time_to_die && policy_.follows(MemoryRule::kDyingMemory);
  if (!readings.sample || may_be_dying) memory.foreign = std::min(memory.foreign, foreign_before);
  if (readings.sample) least_foreign_ = std::min(least_foreign_, memory.foreign);
  load_.expects_memory_back = patience_left_ > 0 && !memory.can_swap && policy_.follows(MemoryRule::kWaitForOthers) &&
                              memory.foreign - least_foreign_ > scaled(memory.limit, policy_.tolerance);
  // A shorter spell is a compiler reading its own code for the first time.
  if (!load_.is_paging && std::min(memory.thrashed_for, now - thrashing_answered_) >= policy_.turn &&
      policy_.follows(MemoryRule::kRoomForCode)) {
    room_for_code_ = std::min(room_for_code_ + policy_.headroom_under(memory.limit), memory.limit / 3);
    thrashing_answered_ = now;
  }
}

void Controller::decide(Seconds now, Bytes unseen, bool is_fresh) {
  Round round{policy_, table_, load_, now, budget_.view, unseen, is_fresh};
  MemoryView& memory = round.memory;
  memory.budget -= room_for_code_ + memory.promised;
  memory.brake -= memory.promised;
  table_.begin_decision(now, memory.budget);
  // Processes too small to show progress may still be writing files.
  const bool have_files_grown = memory.in_files > std::exchange(in_files_, memory.in_files);
  round.turn = turns_.update(table_, now,
                             load_.holds_any && (memory.has_older_build || waited_until_ ||
                                                 (have_files_grown && load_.backlog == Reason::kFiles)),
                             policy_);
  const Capacity capacity{cores_, std::max(cores_, jobs_.slots()), jobs_.usable_slots(), jobs_.idle_slots()};
  round.has_too_many_files = has_too_many_files();

  load_.was_short = load_.was_short || round.has_too_many_files || jobs_.expected() > memory.budget ||
                    table_.resident() > memory.budget / 2;
  load_.is_braking = round.in_use() > memory.brake;
  load_.planned = table_.resident();
  load_.extra_processes = 0;
  load_.backlog = round.has_too_many_files ? std::optional(Reason::kFiles) : std::nullopt;
  braking_since_ = load_.is_braking ? std::optional(braking_since_.value_or(now)) : std::nullopt;
  const bool has_rules = std::ranges::any_of(jobs_.running() | std::views::values, [](const RunningJob& job) {
    return job.is_widened || job.is_serial || (job.is_critical && job.running_workers > 1);
  });
  if (!load_.was_short && !load_.is_braking && !load_.holds_any && !has_rules) return;

  line_up(round);
  if (waits_for_other_programs(round) || memory.has_older_build) round.first = nullptr;
  choose_who_runs(round, capacity);
  hold_build_tools(round);
  const Seconds braking_for = now - braking_since_.value_or(now);
  const bool awaits_younger_build = memory.has_younger_build && braking_for < policy_.standstill;
  const bool first_may_pass =
      !make_room(round, awaits_younger_build) && round.first != nullptr && !awaits_younger_build;
  ready_ = apply_brake(round, first_may_pass, braking_for);
  give_up_if_hopeless(round, first_may_pass && load_.is_braking);
}

// Files that were there before the oldest job started are none of the running jobs' own.
bool Controller::has_too_many_files() {
  const MemoryView& memory = budget_.view;
  Bytes own = 0;
  for (RunningJob& job : jobs_.running() | std::views::values) {
    job.least_in_files = std::min(job.least_in_files, memory.in_files);
    if (!job.only_starts_jobs) own = std::max(own, memory.in_files - job.least_in_files);
  }
  const bool are_too_many = own > std::max(scaled(memory.limit, policy_.tolerance), memory.budget - jobs_.expected()) &&
                            policy_.follows(MemoryRule::kFileLimit);
  for (RunningJob& job : jobs_.running() | std::views::values)
    job.had_company = job.had_company || (are_too_many && jobs_.running().size() > 1);
  return are_too_many;
}

// A process that can be paged goes on at once, and gets faster if the memory comes back.
bool Controller::waits_for_other_programs(Round& round) {
  const Process* first = round.first;
  const MemoryView& memory = round.memory;
  const bool waits = first != nullptr && load_.expects_memory_back && !first->usage.is_paged &&
                     (first->usage.parked > 0 || !first->usage.can_page) &&
                     first->usage.size() > std::midpoint(memory.brake, memory.ceiling);
  if (waits && !waited_until_) table_.order(Action::kWait, Reason::kOthersHold, *first, first->usage.size());
  if (waits) patience_left_ -= round.now - waited_until_.value_or(round.now);
  waited_until_ = waits ? std::optional(round.now) : std::nullopt;
  return waits;
}

// At a standstill they run until the next sample, since a job may be waiting for one to read its output.
void Controller::hold_build_tools(const Round& round) {
  const std::optional<Reason> reason =
      turns_.last_standstill() == round.now ? std::nullopt : jobs_.reason_to_hold_build_tools();
  for (Process* process : round.line) {
    if (reason && process->usage.is_build_tool && process->can_yield() && !round.is_first(*process))
      process->reason = *reason;
  }
}

// If all went on at once, they could take the governor's core, and then the last of the memory before it got one again.
void Controller::release_some(Seconds now, Bytes room) {
  if (ready_.empty() || now < releases_at_) return;
  const Bytes growth_of_one = scaled(policy_.fastest_growth, policy_.shortest_check * policy_.waits_before_hold);
  Bytes left = policy_.follows(MemoryRule::kPacedReleases)
                   ? std::max<Bytes>(room / std::max<Bytes>(growth_of_one, 1), 1)
                   : kUnlimited;
  std::erase_if(ready_, [&](ProcessId id) {
    const auto found = table_.processes().find(id);
    if (found == table_.processes().end() || !found->second.is_held() || !found->second.is_whole()) return true;
    if ((found->second.is_large || found->second.demand > 0.5) && left-- <= 0) return false;
    table_.transition(found->second, ProcessState::kRunning);
    return true;
  });
  if (left < 0) releases_at_ = now + policy_.shortest_check;
}

void Controller::count_processes() {
  const auto count = [&](auto&& matches) {
    return static_cast<int>(std::ranges::count_if(table_.processes() | std::views::values, matches));
  };
  load_.resident = table_.resident();
  load_.held =
      count([](const Process& each) { return each.is_held() && each.is_large && each.reason != Reason::kNoSlot; });
  load_.parked_processes = count([](const Process& each) { return each.usage.parked > 0; });
  load_.holds_any = count(&Process::is_held) > 0;
  load_.is_paging = count([](const Process& each) { return each.usage.is_paged; }) > 0;
}

void Controller::update_own_entry(Seconds now, Seconds clock_offset) {
  const Bytes limit = self_.cap > 0 ? std::min(self_.cap, budget_.view.limit) : budget_.view.limit;
  self_.updated = now + clock_offset;
  self_.held = load_.resident;
  self_.growth = std::max<Bytes>(load_.planned - load_.resident, 0) + policy_.lead_under(limit);
  self_.oldest_start = RegistryEntry::kNever;
  for (const RunningJob& job : jobs_.running() | std::views::values) {
    if (job.only_starts_jobs || (job.size < policy_.small_process && !load_.holds_any)) continue;
    // A console job cannot yield, so other builds must. A build that has stood still may be waiting for one of them.
    const bool is_console = job.spec->job_class == JobClass::kConsole;
    self_.oldest_start =
        std::min(self_.oldest_start, is_console ? 0 : std::max(job.started, turns_.last_standstill()) + clock_offset);
  }
}

std::vector<Decision> Controller::start_jobs(Seconds now, int allowed) {
  std::vector<Decision> decisions = jobs_.start_jobs(now, allowed);
  // The last sample may have been of a build that stood idle, and so put the next one far off.
  if (!decisions.empty()) pacing_.expect_growth(now, room());
  return decisions;
}

void Controller::describe(JobId job, JobSpec spec) {
  jobs_.describe(job, std::move(spec));
  table_.forget_forecasts(jobs_.running().at(job));
}

// It decides whether to widen the job, whether a large one may start, and what is said of one that is too large.
Trial Controller::trial_needed_for(const JobSpec& spec) const {
  const Bytes peak = std::max(spec.estimate.curve.peak(), spec.estimate.at_least);
  if (peak > budget_.view.budget) return Trial::kWithDisk;
  return spec.spare_width > 1 || peak > scaled(budget_.view.budget, policy_.tolerance / 2) ? Trial::kInMemory
                                                                                           : Trial::kNone;
}

void Controller::forget_processes(JobId job) {
  const Bytes before = table_.resident();
  table_.forget(job);
  load_.planned = std::max<Bytes>(load_.planned - (before - table_.resident()), 0);
  holdings_.resident -= before - table_.resident();
  count_processes();
  if (load_.holds_any) pacing_.hurry();
}

}  // namespace memninja
