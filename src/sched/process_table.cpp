// Follows processes over time, and turns each change of state into actions and events.

#include "memninja/sched/process_table.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "memninja/base/format.hpp"

namespace memninja {

void ProcessTable::observe(Seconds now, std::span<const ProcessUsage> usage, RunningJobs& jobs) {
  const Seconds elapsed = now - std::exchange(observed_at_, now_ = now);
  for (auto& [id, process] : processes_) process.is_seen = false;
  for (auto& [id, job] : jobs) job.size = job.parked = job.running_workers = job.held_workers = 0;
  resident_ = 0;
  int workers = 0;
  std::optional<Bytes> moved;
  for (const ProcessUsage& each : usage) {
    const auto job = jobs.find(each.job);
    if (job == jobs.end()) continue;
    const auto [place, is_new] = processes_.try_emplace(each.id);
    Process& process = place->second;
    if (is_new || process.job != &job->second)
      process = {.job = &job->second, .birth = ++births_, .last_progress = now};
    if (each.is_moving && process.usage.is_moving)
      moved = moved.value_or(0) + std::abs(each.parked + each.paged - process.usage.parked - process.usage.paged);
    update(process, each, is_new || process.is_held() ? 0 : elapsed);
    resident_ += each.resident;
    workers += process.is_worker() && each.resident > policy_.small_process ? 1 : 0;
  }
  std::erase_if(processes_, [&](const auto& entry) {
    if (!entry.second.is_seen) retire(entry.second);
    return !entry.second.is_seen;
  });
  for (auto& [id, job] : jobs) {
    job.peak = std::max(job.peak, job.size);
    if (job.size > job.peak / 2) job.had_company = workers > 1;
  }
  if (moved)
    parking_speed_ =
        parking_speed_ * (1 - std::min(elapsed / policy_.turn, 0.5)) + static_cast<double>(*moved) / policy_.turn;
}

void ProcessTable::update(Process& process, const ProcessUsage& usage, Seconds elapsed) {
  // A paged process seems to grow whenever it writes to a page of its file. While it runs at all, it waits for the disk
  // and not for another process.
  if (usage.is_moving || (usage.is_paged && usage.cpu_time > process.usage.cpu_time)) last_progress_ = now_;
  const double least_share = policy_.least_progress * (usage.is_paged ? policy_.tolerance : 1);
  const bool has_grown = !usage.is_paged && std::abs(usage.size() - process.size_mark) > policy_.small_process / 4;
  const bool has_worked =
      usage.cpu_time - process.cpu_mark > least_share * std::max(now_ - process.last_progress, policy_.turn);
  if ((has_grown || has_worked) && (!process.is_held() || process.should_run())) {
    process.last_progress = now_;
    process.cpu_mark = usage.cpu_time;
    process.size_mark = usage.size();
  }
  process.is_large = process.is_large || usage.size() >= policy_.small_process;
  if (process.is_large && process.last_progress == now_) last_progress_ = now_;
  process.demand = std::lerp(process.demand, usage.is_runnable ? 1 : 0,
                             std::min(elapsed / policy_.turn / (2 * policy_.tolerance), 1.0));

  RunningJob& job = *process.job;
  if (process.is_large && process.program != usage.program)
    process.forecast.identify(job, process.program = usage.program);
  process.usage = usage;
  process.usage.program = {};
  process.is_seen = true;
  process.has_unmeasured_order = false;
  process.forecast.observe(elapsed, usage.size(), policy_);
  if (job.is_ending) transition(process, ProcessState::kEnding);
  report_hold(process);

  job.size += usage.size();
  job.parked += usage.parked;
  job.is_paged = job.is_paged || usage.is_paged;
  job.only_starts_jobs = job.only_starts_jobs || usage.has_inner_job;
  job.largest_process = std::max(job.largest_process, usage.size());
  if (!process.is_worker()) return;
  ++(process.is_held() ? job.held_workers : job.running_workers);
  if (usage.size() == process.forecast.peak()) peaks_.note(job.spec->family, process.program, usage.size(), false);
}

void ProcessTable::retire(const Process& process) {
  if (!process.is_worker()) return;
  last_progress_ = now_;
  if (!process.job->is_ending) peaks_.note(process.job->spec->family, process.program, process.forecast.peak(), true);
}

void ProcessTable::forget(JobId job) {
  std::erase_if(processes_, [&](const auto& entry) {
    if (entry.second.usage.job != job) return false;
    retire(entry.second);
    resident_ -= entry.second.usage.resident;
    return true;
  });
}

void ProcessTable::forget_forecasts(RunningJob& job) {
  job.programs.clear();
  for (auto& [id, process] : processes_) {
    if (process.job == &job && process.is_large) process.forecast.identify(job, process.program);
  }
}

void ProcessTable::begin_decision(Seconds now, Bytes budget) {
  now_ = now;
  budget_ = budget;
}

Decision ProcessTable::decision(Action action, Reason reason, const Process& process, Bytes needed) const {
  return {action, reason, process.usage.job, process.usage.id, needed, budget_ - resident_};
}

// The hold of a small process is no news, but the brake may have taken one for small that has grown since.
void ProcessTable::report_hold(Process& process) {
  if (process.is_held() && process.is_large && !std::exchange(process.was_reported_held, true))
    events.push_back(
        decision(Action::kHold, process.should_run() ? Reason::kBrake : process.reason, process, process.usage.size()));
}

void ProcessTable::transition(Process& process, ProcessState to, Bytes parking_goal) {
  using enum ProcessState;
  const ProcessState from = process.state;
  if (from == to && parking_goal == process.parking_goal) return;
  const bool is_allowed = to == kEnding || (to == kRunning     ? from != kEnding && process.is_whole()
                                            : from == kRunning ? to == kHeld && process.can_yield()
                                                               : from != kEnding);
  if (!is_allowed)
    throw std::logic_error(text("process {} must not go from state {} to {}", process.usage.id.value,
                                std::to_underlying(from), std::to_underlying(to)));
  const auto act = [&](Action action, Bytes needed, bool is_news) {
    actions.push_back(decision(action, process.reason, process, needed));
    if (is_news) events.push_back(actions.back());
  };
  const bool was_held = process.is_held();
  process.state = to;
  process.parking_goal = parking_goal;
  if (!process.is_held()) {
    if (was_held) act(Action::kRelease, process.usage.size(), std::exchange(process.was_reported_held, false));
    if (was_held && process.is_large) process.last_progress = now_;
  } else if (!was_held) {
    process.held_since = now_;
    act(Action::kHold, process.usage.size(), false);
    report_hold(process);
  } else {
    // A goal of nothing stops its memory where it is.
    to == kRestoring ? act(Action::kRestore, process.usage.parked, process.usage.parked > 0)
                     : act(Action::kPark, parking_goal, to == kParking);
    process.has_unmeasured_order = true;
  }
}

void ProcessTable::order(Action action, Reason reason, const Process& process, Bytes needed) {
  actions.push_back(decision(action, reason, process, needed));
  if (action != Action::kPage || !process.usage.is_moving) events.push_back(actions.back());
}

void ProcessTable::end_job_of(const Process& process, Reason reason, Bytes needed) {
  process.job->is_ending = true;
  order(Action::kEnd, reason, process, needed);
  for (auto& [id, member] : processes_) {
    if (member.job == process.job) transition(member, ProcessState::kEnding);
  }
}

}  // namespace memninja
