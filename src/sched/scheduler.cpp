#include "memninja/sched/scheduler.hpp"

#include <algorithm>

#include "memninja/sched/pressure.hpp"
#include "memninja/sched/retry.hpp"
#include "memninja/sched/width_planner.hpp"

namespace memninja {

const std::vector<Decision>& Scheduler::step(Seconds now, Event event) {
  now_ = now;
  decisions_.clear();
  std::visit([this](auto& happened) { handle(happened); }, event);
  return decisions_;
}

void Scheduler::handle(event::Planned& planned) {
  Job& job = jobs_.emplace_back(Job{.spec = std::move(planned.spec), .id = planned.job});
  ++unfinished_;
  forecaster_.learn(job);
  if (job.is_measured() && job.narrowest() > 0) {
    has_widths_to_plan_ = true;
    planned_budget_ = 0;
  }
}

void Scheduler::handle(const event::Ready& ready) {
  Job& job = jobs_[ready.job.value];
  job.state = Job::State::kQueued;
  set_priority(job);
  queue_.add(job);
}

void Scheduler::handle(const event::Dropped& dropped) {
  jobs_[dropped.job.value].state = Job::State::kDone;
  --unfinished_;
}

void Scheduler::set_priority(Job& job) const {
  // With one slot no order is faster than another, so it stays ninja's.
  const Seconds own = slots_ == 1 ? 0 : std::max(job.chosen().curve.duration, job.run.progress);
  job.priority = ordering_duration(own) + job.spec.chain_after;
}

void Scheduler::retire(Job& job) {
  job.state = Job::State::kDone;
  queue_.release(job);
  --unfinished_;
}

void Scheduler::handle(const event::Ended& ended) {
  Job& job = jobs_[ended.job.value];
  std::erase(active_, &job);
  forecaster_.learn_from_end(job, ended.outcome);
  if (ended.outcome <= Outcome::kFailed) return retire(job);

  if (ended.outcome == Outcome::kNotStarted) {
    --job.runs;
  } else {
    memory_was_short_ = true;
    const bool had_company = std::ranges::any_of(active_, [](const Job* other) { return !other->run.hosts_build; });
    decisions_.push_back(decide_retry(job, ended.outcome, {now_, memory_, least_foreign_, had_company}));
    if (decisions_.back().action == Action::kGiveUp) return retire(job);
  }
  job.state = Job::State::kQueued;
  set_priority(job);
  queue_.add_again(job);
}

void Scheduler::handle(const event::Poll& poll) {
  memory_ = poll.memory;
  least_foreign_ = std::min(least_foreign_, memory_.limit - memory_.kernel_ceiling);
  for (const JobUsage& usage : poll.usage) {
    Job& job = jobs_[usage.job.value];
    job.run.hosts_build = usage.hosts_build;
    job.observe(now_, now_ - last_poll_, usage.bytes);
    forecaster_.learn(job);
    if (job.run.hosts_build && job.state == Job::State::kPaused) {
      job.state = Job::State::kRunning;
      decisions_.push_back({Action::kResume, job.id, Reason::kFits, job.threads()});
    }
  }
  last_poll_ = now_;
  relieve_pressure(now_, active_, memory_, forecaster_, decisions_);
  memory_was_short_ = memory_was_short_ || !decisions_.empty();
  replan_widths();
  admit(poll.may_start);
}

void Scheduler::replan_widths() {
  const Bytes budget = std::max(memory_.budget, kMiB);
  if (!has_widths_to_plan_ || (budget < 2 * planned_budget_ && 2 * budget > planned_budget_)) return;
  planned_budget_ = budget;
  std::vector<Job*> unstarted;
  for (Job& job : jobs_) {
    if (job.state == Job::State::kBlocked || job.state == Job::State::kQueued) unstarted.push_back(&job);
  }
  plan_widths(unstarted, budget, slots_);
  for (Job* job : unstarted) {
    if (job->state != Job::State::kQueued || !queue_.remove(*job)) continue;
    set_priority(*job);
    queue_.add_again(*job);
  }
}

int Scheduler::startable() {
  return static_cast<int>(std::min<std::size_t>(slots_ - active_.size(), queue_.open().size()));
}

Scheduler::Outlook Scheduler::outlook() const {
  Outlook outlook{.active = static_cast<int>(active_.size()), .waiting = waiting_};
  // Other builds cannot give what a job awaits from other programs.
  if (blocked_ && waiting_ > 0 && !awaits_others(job(blocked_))) outlook.wanted = claim_of(job(blocked_));
  for (const Job* job : active_) {
    // A job that has stood still for long may be waiting for another build, say for a lock.
    constexpr Seconds kLongStandstill = 20;
    const Bytes peak = now_ - job->run.last_change > kLongStandstill ? job->run.use : claim_of(*job);
    outlook.paused += job->state == Job::State::kPaused ? 1 : 0;
    outlook.held += job->run.use;
    if (job->state == Job::State::kRunning) outlook.growth += peak - job->run.use;
    if (job->can_yield() && peak > memory_.ceiling / 100) {
      // A job on its last run cannot be evicted, so it goes before all that can.
      constexpr Seconds kSeniority = 1e8;
      const Seconds start = job->run.started - (job->runs >= kMaxRuns ? kSeniority : 0);
      outlook.oldest_start = std::min(outlook.oldest_start.value_or(start), start);
    }
  }
  return outlook;
}

std::optional<Seconds> Scheduler::time_left() const {
  Seconds work = 0;
  Seconds longest = 0;
  bool any_known = false;
  for (const Job& job : jobs_) {
    if (job.state == Job::State::kDone) continue;
    const Seconds whole = forecaster_.duration(job);
    const Seconds left = job.is_active() ? std::max(whole - job.run.progress, 0.1 * job.run.progress) : whole;
    any_known = any_known || whole > 0;
    work += left;
    longest = std::max(longest, left + job.spec.chain_after);
  }
  if (!any_known) return std::nullopt;
  const auto running = std::ranges::count(active_, Job::State::kRunning, &Job::state);
  return std::max(longest, work / static_cast<double>(std::max<std::ptrdiff_t>(running, 1)));
}

}  // namespace memninja
