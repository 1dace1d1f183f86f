// The part of `ProcessLine` that makes one decision: line up, choose who runs, make room, then stop and start.

#include "memninja/sched/process_line.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace memninja {

namespace {

/// Shorter spells are a compiler reading its own code for the first time.
constexpr Seconds kThrashing = 1;

Bytes highest_sum(const Outlook& booked, const Outlook& added) {
  Bytes highest = 0;
  for (std::size_t i = 0; i < booked.size(); ++i) highest = std::max(highest, added[i] > 0 ? booked[i] + added[i] : 0);
  return highest;
}

}  // namespace

void ProcessLine::decide(const Conditions& conditions, std::vector<Decision>& decisions) {
  conditions_ = conditions;
  decisions_ = &decisions;
  MemoryView& memory = conditions_.memory;
  least_foreign_ = std::min(least_foreign_, memory.foreign);
  if (!summary_.is_paging && memory.thrashed_for >= kThrashing && now_ - thrash_answered_ >= kThrashing) {
    thrash_reserve_ = std::min(thrash_reserve_ + policy_.headroom_under(memory.limit), memory.limit / 3);
    thrash_answered_ = now_;
  }
  memory.budget -= thrash_reserve_ + memory.promised;
  memory.brake -= memory.promised;
  watch_for_standstill();
  was_short_ = was_short_ || conditions.expected > memory.budget || summary_.is_paging;

  const bool has_rules = std::ranges::any_of(
      processes_, [](const auto& entry) { return entry.second.job->is_widened || entry.second.job->is_serial; });
  summary_.is_braking = in_use() > memory.brake;
  if (!summary_.holds_any && !has_rules && !was_short_ && std::max(in_use(), conditions.expected) < memory.budget) {
    summary_.planned = summary_.resident;
    summary_.extra_processes = 0;
    return;
  }
  braking_since_ = summary_.is_braking ? std::optional(braking_since_.value_or(now_)) : std::nullopt;

  pass_turn();
  line_up();
  choose_who_runs();
  const Bytes leaving = end_jobs_from_the_back(memory.can_park ? park_from_the_back() : 0);
  const bool first_may_pass = first_may_pass_brake(leaving);
  stop_and_start(first_may_pass);
  const bool first_is_alone = first_may_pass && summary_.is_braking;
  if (!page_what_does_not_fit(first_is_alone) && first_is_alone) watch_lone_process();
  summarise();
}

void ProcessLine::line_up() {
  const MemoryView& memory = conditions_.memory;
  line_.clear();
  for (auto& [id, process] : processes_) line_.push_back(&process);
  std::ranges::sort(line_, {}, [&](const Process* process) {
    const Role role = process->usage.role;
    const bool is_urgent = role == Role::kUnderTimeLimit && process->demoted == 0;
    // Where making room loses work, no process may push out an older one.
    return std::tuple(process->can_yield(), !is_urgent, process->usage.id != turn_, process->demoted, role,
                      memory.can_park ? -process->forecast.chain() : 0, process->usage.has_children, process->birth);
  });
  const auto yielding = std::ranges::find_if(line_, &Process::can_yield);
  const auto first = std::find_if(
      yielding, line_.end(), [](const Process* process) { return process->is_worker() && !process->job->is_ending; });
  first_ = first == line_.end() ? nullptr : *first;
  if (first_ != nullptr) std::rotate(yielding, first, first + 1);

  const bool waited =
      std::exchange(waits_for_others_, first_ != nullptr && !first_->usage.is_paged &&
                                           first_->usage.size() > memory.brake && expects_memory_back(memory));
  if (waits_for_others_ && !waited) emit(Action::kWait, Reason::kOthersHold, *first_, first_->usage.size());
  if (waits_for_others_ && waited) patience_left_ -= elapsed_;
  if (waits_for_others_ || memory.has_older_build) first_ = nullptr;
}

bool ProcessLine::can_be_moved(const Process& process) const {
  if (!process.can_yield()) return false;
  return parks(process) ? process.usage.can_park && process.is_large : process.job->may_be_ended;
}

Seconds ProcessLine::horizon() const {
  const MemoryView& memory = conditions_.memory;
  if (memory.can_park)
    return policy_.lookahead * static_cast<double>(std::max<Bytes>(memory.budget, 0)) / memory.parking_speed;
  Seconds longest = 0;
  for (const Process* process : line_) longest = std::max(longest, process->forecast.time_left());
  return longest;
}

Outlook ProcessLine::outlook_of(const Process& process, Seconds horizon) const {
  // A paged process needs all that there is, for the page cache.
  if (process.usage.is_paged)
    return ProcessForecast().until(horizon, std::max(conditions_.memory.budget, process.usage.resident));
  // Guess a peak only where jobs are ended to free memory. With parking, a wrong start costs little.
  const bool guesses =
      !parks(process) && process.is_worker() && !process.forecast.has_curve() && !process.forecast.is_past_peak();
  const JobSpec& spec = *process.job->spec;
  return process.forecast.until(
      horizon, guesses ? std::max(peaks_.expected(spec.family, process.program), spec.estimate.at_least) : 0);
}

bool ProcessLine::has_room(const Process& process, const Outlook& added, const Outlook& booked) const {
  const MemoryView& memory = conditions_.memory;
  const bool would_resume = process.held_since && !process.should_run && process.is_worker();
  const Bytes margin = would_resume ? scaled(memory.budget, policy_.resume_margin) : 0;
  // Other processes yield only when the kernel would otherwise kill.
  const Bytes room = process.usage.role == Role::kCompiler ? memory.budget : memory.brake - policy_.small_process;
  return highest_sum(booked, added) + margin <= room;
}

Reason ProcessLine::reason_for(const Process& process, const Outlook& added, const Allotment& allotment) const {
  const MemoryView& memory = conditions_.memory;
  const bool has_turn = process.usage.id == turn_ && !memory.has_older_build && !waits_for_others_;
  if (&process == first_) return Reason::kFirstInLine;
  if (!process.can_yield() || !process.is_large || process.job->is_ending) return Reason::kFits;
  if (has_turn && !parks(process)) return Reason::kTurn;
  if (allotment.is_extra(process) && process.job->is_serial) return Reason::kAlone;
  if (!has_room(process, added, allotment.booked)) return Reason::kNoRoom;
  if (has_turn) return Reason::kTurn;
  if (allotment.needs_slot(process) && allotment.slots_left <= 0) return Reason::kNoSlot;
  if (process.needs_core() && allotment.cores_left <= 0) return Reason::kNoCore;
  return Reason::kFits;
}

void ProcessLine::choose_who_runs() {
  const Seconds span = horizon();
  const auto fixed_part = [&](const Process& process) { return can_be_moved(process) ? 0 : process.usage.resident; };
  Bytes fixed = 0;
  for (const Process* process : line_) fixed += fixed_part(*process);
  Allotment allotment{.cores_left = was_short_ ? conditions_.cores : INT32_MAX, .slots_left = conditions_.idle_slots};
  allotment.booked.fill(fixed);
  summary_.extra_processes = 0;

  for (Process* process : line_) {
    Outlook added = outlook_of(*process, span);
    for (Bytes& step : added) step = std::max<Bytes>(step - fixed_part(*process), 0);
    added[0] = std::max<Bytes>(added[0], 1);
    const Reason reason = process->reason = reason_for(*process, added, allotment);
    const bool needs_slot = allotment.needs_slot(*process);
    process->should_run = reason == Reason::kFits || reason == Reason::kFirstInLine || reason == Reason::kTurn;
    was_short_ = was_short_ || reason == Reason::kNoRoom;
    if (needs_slot && (process->should_run || reason == Reason::kNoSlot)) ++summary_.extra_processes;
    // A turn that cannot be taken, because a process under a time limit has the room, goes to the next.
    if (process->usage.id == turn_ && !process->should_run) turn_left_ -= elapsed_;
    if (!process->should_run) continue;
    for (std::size_t i = 0; i < added.size(); ++i) allotment.booked[i] += added[i];
    if (needs_slot) --allotment.slots_left;
    if (!process->needs_core()) continue;
    --allotment.cores_left;
    allotment.compiling_jobs.insert(process->job);
  }
  summary_.planned = std::ranges::max(allotment.booked);
}

Bytes ProcessLine::park_from_the_back() {
  Bytes leaving = 0;
  Bytes returning = 0;
  for (const Process* process : line_) {
    if (process->should_run) returning += process->usage.parked;
    if (!process->should_run && process->usage.can_park)
      leaving += std::clamp<Bytes>(process->parking_goal - process->usage.parked, 0, process->usage.resident);
  }
  Bytes excess = summary_.resident + returning - leaving - conditions_.memory.budget;
  for (auto last = line_.rbegin(); last != line_.rend() && excess > 0; ++last) {
    Process& process = **last;
    const Bytes goal = std::max(process.parking_goal, process.usage.parked);
    // Parking a little more than is needed keeps it ahead of the growth.
    const Bytes more = std::min(excess + policy_.lead_under(conditions_.memory.limit) / 2, process.usage.size() - goal);
    if (process.should_run || !parks(process) || !can_be_moved(process) || more <= 0) continue;
    process.is_restoring = false;
    stop(process);
    process.parking_goal = goal + more;
    emit(Action::kPark, Reason::kNoRoom, process, process.parking_goal);
    excess -= more;
    leaving += more;
  }
  return leaving;
}

// Where a process cannot be parked, the only way to get its memory back is to end its job and run that again.
Bytes ProcessLine::end_jobs_from_the_back(Bytes leaving) {
  for (const Process* process : line_) leaving += process->job->is_ending ? process->usage.resident : 0;
  for (auto last = line_.rbegin(); last != line_.rend() && summary_.resident - leaving > conditions_.memory.brake;
       ++last) {
    const Process& process = **last;
    RunningJob& job = *process.job;
    const bool frees_much = job.size > conditions_.memory.brake / 100;
    const bool is_own = first_ != nullptr && &job == first_->job;
    if (process.should_run || parks(process) || !job.may_be_ended || job.is_ending || !frees_much ||
        (is_own && (job.is_serial || summary_.resident > 2 * job.size)))
      continue;
    job.is_ending = true;
    leaving += job.size;
    emit(Action::kEnd, is_own ? Reason::kAlone : Reason::kNoRoom, process, job.size);
  }
  return leaving;
}

bool ProcessLine::first_may_pass_brake(Bytes leaving) const {
  const bool awaits_younger_build =
      conditions_.memory.has_younger_build && braking_since_ && now_ - *braking_since_ < policy_.standstill;
  if (first_ == nullptr || leaving > 0 || awaits_younger_build || first_awaits_paging()) return false;
  // Paging cannot be undone, so a process waits for the sample that shows whether it needs that.
  const ProcessUsage& usage = first_->usage;
  return !conditions_.memory.is_between_samples || !usage.can_page || usage.is_paged || conditions_.memory.can_swap;
}

bool ProcessLine::passes_brake(const Process& process, bool first_may_pass) const {
  if (!process.can_yield() || process.job->is_ending) return true;
  // The first in line needs the small processes of its job, such as its driver.
  if (first_may_pass && (&process == first_ || (process.job == first_->job && !process.is_large))) return true;
  // A small process that does nothing may be about to end, which frees the kernel's memory for it.
  const bool is_idle = braking_since_ && now_ - std::max(*braking_since_, process.last_progress) > policy_.standstill;
  return !process.is_large && (process.usage.id == turn_ || (is_idle && !process.usage.has_children));
}

bool ProcessLine::was_at_work(const Process& process) const {
  return process.held_since && (process.is_large || now_ - process.last_progress < policy_.standstill);
}

void ProcessLine::stop_and_start(bool first_may_pass) {
  Bytes room = conditions_.memory.brake - in_use();
  for (Process* process : line_) {
    const ProcessUsage& usage = process->usage;
    // Each one that goes on gets some room to grow into.
    const Bytes to_grow = process->is_large ? 2 * policy_.small_process : policy_.small_process / 16;
    const Bytes needed = usage.parked + (was_at_work(*process) ? to_grow : 0);
    const bool may_run =
        room >= needed || passes_brake(*process, first_may_pass) || (process == first_ && room >= usage.parked);
    if (process->should_run && !may_run) process->reason = Reason::kBrake;
    if (process->should_run && may_run) {
      room -= std::min(needed, std::max<Bytes>(room, 0));
      let_run(*process);
    } else {
      stop(*process);
    }
  }
}

void ProcessLine::stop(Process& process) {
  if (!process.held_since) emit(Action::kHold, process.reason, process, process.usage.size());
  process.held_since = process.held_since.value_or(now_);
  // A goal of nothing stops its memory where it is.
  const bool stops_moving =
      std::exchange(process.is_restoring, false) || (process.should_run && std::exchange(process.parking_goal, 0) > 0);
  if (stops_moving) emit(Action::kPark, process.reason, process, 0);
}

void ProcessLine::let_run(Process& process) {
  const ProcessUsage& usage = process.usage;
  if (!process.held_since) return;
  // Parking may have begun since the process was last measured.
  const bool may_be_parked = std::exchange(process.parking_goal, 0) > 0 || usage.parked > 0 || usage.is_moving;
  if (may_be_parked && !process.is_restoring) emit(Action::kRestore, process.reason, process, usage.parked);
  process.is_restoring = may_be_parked;
  if (may_be_parked) return;
  const bool may_grow = was_at_work(process) && (process.is_large || !usage.has_children);
  process.held_since.reset();
  if (process.is_large) process.last_progress = now_;
  emit(Action::kRelease, process.reason, process, usage.size());
  decisions_->back().may_grow = may_grow;
}

void ProcessLine::emit(Action action, Reason reason, const Process& process, Bytes needed) {
  decisions_->push_back(
      {action, reason, process.usage.job, process.usage.id, needed, conditions_.memory.budget - summary_.resident});
}

}  // namespace memninja
