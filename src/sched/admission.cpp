// The part of `Scheduler` that starts jobs. A job starts when its curve fits on top of what is left of the running
// jobs' curves. If the first in the queue does not fit, its earliest start is booked and later jobs fill in around it.
#include <algorithm>
#include <utility>

#include "memninja/sched/scheduler.hpp"
#include "memninja/sched/timeline.hpp"
#include "memninja/sched/tuning.hpp"
#include "memninja/sched/width_planner.hpp"

namespace memninja {

namespace {

/// How far into the queue to look for a job that fills a gap. It bounds the cost of a decision.
constexpr std::size_t kLookahead = 48;
constexpr std::size_t kAdmissionBins = 128;
constexpr Bytes kAloneMargin = 4;

/// A crumb that is free right now is not worth a wait for other builds.
bool is_crumb(Bytes amount, const MemoryView& memory) { return amount < std::min(memory.budget, memory.ceiling / 100); }

}  // namespace

void Scheduler::admit(int may_start) {
  waiting_ = 0;
  for (int left = std::min(may_start, startable()); left > 0; --left) {
    if (admit_next()) continue;
    waiting_ = left;
    return;
  }
}

bool Scheduler::admit_next() {
  Job& first = jobs_[queue_.open().begin()->job.value];
  choose_width(first);
  if (awaits_others(first)) return hold(first, Reason::kOthersHold);

  Bytes peaks = forecaster_.forecast(first).peak();
  bool has_company = false;
  for (const Job* job : active_) {
    if (job->run.hosts_build) continue;
    if (job->alone || first.alone) return hold(first, Reason::kAlone);
    if (job->state != Job::State::kRunning) return hold(first, Reason::kNoRoom);
    peaks += forecaster_.forecast(*job).peak();
    has_company = true;
  }
  if (!first.alone && (peaks <= memory_.budget - memory_.promised || is_crumb(peaks, memory_)))
    return start(first, Reason::kFits);
  return has_company ? admit_by_curves(first) : admit_into_empty_build(first);
}

bool Scheduler::admit_into_empty_build(Job& first) {
  const bool has_rivals = memory_.rival_running || memory_.rival_queued;
  const Bytes claim = claim_of(first);
  if (has_rivals && !is_crumb(claim, memory_) && claim >= memory_.budget - memory_.promised)
    return hold(first, Reason::kOthersHold);
  return start(first, first.alone ? Reason::kAlone : Reason::kNothingRunning);
}

Bytes Scheduler::claim_of(const Job& job) const {
  // A forecast above the limit itself is either wrong or hopeless, and no reason to stop other builds.
  const Bytes forecast = forecaster_.forecast(job).peak();
  const Bytes expected =
      std::max(forecast > memory_.limit ? memory_.limit / 2 : forecast, job.is_active() ? job.run.use : 0);
  if (!job.alone) return expected;
  // Other builds need not stop for a job that was killed with plenty to spare.
  return std::max(expected, std::min(kAloneMargin * expected, memory_.budget));
}

bool Scheduler::admit_by_curves(Job& first) {
  std::vector<Job*> candidates;
  Seconds longest = 1e-3;
  for (const ReadyQueue::Place& place : queue_.open()) {
    if (candidates.size() == kLookahead) break;
    candidates.push_back(&jobs_[place.job.value]);
    choose_width(*candidates.back());
  }
  for (const Job* job : active_) longest = std::max(longest, forecaster_.forecast(*job).remaining());
  Timeline timeline(1.1 * longest, kAdmissionBins);
  for (const Job* job : active_) timeline.book(timeline.shape_of(forecaster_.forecast(*job)), 0);

  const Bytes budget = memory_.budget - memory_.promised;
  Timeline::Shape shape = timeline.shape_of(forecaster_.forecast(first));
  if (timeline.fits(shape, 0, budget)) return start(first, Reason::kFits);
  for (Bytes& bin : shape) bin = std::min(bin, budget);
  const auto booked_start = timeline.earliest_fit(shape, budget);
  if (booked_start) timeline.book(shape, *booked_start);

  // A booking can slip for ever if times are wrong, and without times there is none; a count cannot.
  const double patience = tuning::kBypass * std::min(slots_, 32) * (booked_start ? 8 : 1);
  for (std::size_t i = 1; i < candidates.size() && first.bypassed < patience; ++i) {
    if (!timeline.fits(timeline.shape_of(forecaster_.forecast(*candidates[i])), 0, budget)) continue;
    ++first.bypassed;
    return start(*candidates[i], Reason::kFits);
  }
  return hold(first, Reason::kNoRoom);
}

void Scheduler::choose_width(Job& job) const {
  if (job.narrowest() == 0) return;
  const bool contended = memory_was_short_ && slots_ > 1 && unfinished_ > 1;
  if (job.is_measured()) {
    job.width = std::max(job.width, width_for_share(job, forecaster_, memory_.budget, false));
  } else if (memory_was_short_ || job.spec.estimate.widths.front().at_least > 0 ||
             job.spec.estimate.basis > Basis::kCommand) {
    job.width = job.alone ? job.width : width_for_share(job, forecaster_, memory_.budget, contended);
  }
}

bool Scheduler::start(Job& job, Reason reason) {
  const Bytes expected = forecaster_.forecast(job).peak();
  if (job.width > 0)
    reason =
        job.spec.estimate.widths.front().at_least > memory_.budget || forecaster_.whole_peak(job, 0) > memory_.budget
            ? Reason::kTooBig
            : Reason::kFasterNarrow;
  queue_.remove(job);
  if (blocked_ == job.id) blocked_ = {};
  job.state = Job::State::kRunning;
  job.run = {.started = now_, .last_change = now_};
  job.awaits = 0;
  ++job.runs;
  active_.push_back(&job);
  decisions_.push_back({Action::kStart, job.id, reason, job.threads(), expected, memory_.budget});
  return true;
}

bool Scheduler::hold(Job& job, Reason reason) {
  if (std::exchange(blocked_, job.id) == job.id) return false;
  Bytes available = memory_.budget - memory_.promised;
  for (const Job* other : active_) available -= forecaster_.forecast(*other).peak();
  decisions_.push_back({Action::kWait, job.id, reason, job.threads(), forecaster_.forecast(job).peak(), available});
  return false;
}

}  // namespace memninja
