#include "memninja/sched/retry.hpp"

#include <algorithm>

namespace memninja {

namespace {

/// How long a job that does not fit waits for memory that other programs took during the build, or held before it.
constexpr Seconds kPatienceForNewcomers = 120;
constexpr Seconds kPatienceForResidents = 10;

void remember_lower_bound(Job& job) {
  const Bytes per_thread = job.run.peak / job.threads();
  if (!job.follows_curve()) job.spec.estimate.basis = std::min(job.spec.estimate.basis, Basis::kOtherFlags);
  for (Width& width : job.spec.estimate.widths) width.at_least = std::max(width.at_least, per_thread * width.threads);
}

/// Makes the job wait if the memory that it lacks is with other programs, and returns whether it does.
bool await_others(Job& job, const Circumstances& around) {
  const MemoryView& memory = around.memory;
  const Bytes foreign = memory.limit - memory.kernel_ceiling;
  const bool newcomers = foreign - around.least_foreign > memory.limit / 10;
  if (!newcomers && foreign < memory.limit / 4) return false;
  job.awaits = memory.kernel_ceiling + (newcomers ? foreign - around.least_foreign : foreign) / 2;
  job.patience_ends = around.now + (newcomers ? kPatienceForNewcomers : kPatienceForResidents);
  return newcomers;
}

}  // namespace

Decision decide_retry(Job& job, Outcome outcome, const Circumstances& around) {
  const auto verdict = [&](Action action, Reason reason) {
    return Decision{action, job.id, reason, job.threads(), job.run.peak, around.memory.kernel_ceiling};
  };
  remember_lower_bound(job);
  const bool by_itself = !around.had_company && !around.memory.rival_running;
  const bool hit_the_limit = outcome == Outcome::kEvicted
                                 ? job.run.eviction == Reason::kTooBig
                                 : by_itself && job.run.peak > scaled(around.memory.kernel_ceiling, 0.7);
  const bool failed_alone = hit_the_limit || (job.alone && outcome != Outcome::kEvicted);
  if (job.runs >= kMaxRuns) return verdict(Action::kGiveUp, hit_the_limit ? Reason::kTooBig : Reason::kOutOfRuns);

  Reason reason = Reason::kRequeued;
  if (failed_alone && job.width < job.narrowest()) {
    job.widest = job.width + 1;
    reason = Reason::kTooBig;
  } else if (failed_alone) {
    const bool may_get_better = hit_the_limit ? await_others(job, around) : outcome == Outcome::kKilled;
    if (job.alone && !may_get_better) return verdict(Action::kGiveUp, Reason::kTooBig);
    job.alone = true;
  }
  if (outcome != Outcome::kEvicted) job.alone = true;
  if (job.runs == kMaxRuns - 1) {
    job.alone = true;
    job.widest = job.narrowest();
  }
  job.width = std::max(job.width, job.widest);
  return verdict(Action::kRetry, job.alone && reason == Reason::kRequeued ? Reason::kAlone : reason);
}

}  // namespace memninja
