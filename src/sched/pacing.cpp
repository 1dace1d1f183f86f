// The governor has no privileges, so it gets only its share of a core. How late it may be is judged by how late its
// checks have come, and by the number of busy threads.

#include "memninja/sched/pacing.hpp"

#include <cmath>
#include <cstdlib>
#include <utility>

namespace memninja {

Bytes Pacing::check(Seconds now, Bytes free, int runnable_threads) {
  if (std::abs(free - situation_.free) >
      std::max(scaled(situation_.room, 2 * policy_.tolerance), policy_.small_process))
    hurry();
  const Seconds elapsed = now - std::exchange(checked_at_, now);
  const auto step = static_cast<double>(std::exchange(checked_free_, free) - free);
  longest_wait_ = std::max(now - next_check_.value_or(now), longest_wait_ * std::exp(-elapsed / policy_.turn));
  // The kernel updates its figures in batches, and the jobs take turns, so a single step says little.
  const Seconds span = std::max({elapsed, 2 * policy_.shortest_check, longest_wait_});
  rise_ = rise_ * (1 - elapsed / span) + std::max(step, 0.0) / span;
  next_check_ = now + std::clamp(ratio(std::min(free, situation_.room), policy_.fastest_growth * cores_) / 2,
                                 policy_.shortest_check, policy_.longest_check);

  // The kernel lets each busy thread catch up on the processor time that a sample has taken.
  const Seconds cost = cost_.value_or(0);
  const Seconds wait =
      std::max(longest_wait_, (ratio(runnable_threads, cores_) - 1) * std::max(cost, policy_.shortest_check));
  const Seconds delay =
      policy_.shortest_check + cost + (policy_.follows(MemoryRule::kEarlyBrake) ? policy_.waits_before_hold * wait : 0);
  return step > 0 ? static_cast<Bytes>(rise_ * delay) : 0;
}

void Pacing::hurry() {
  next_sample_ =
      std::min(next_sample_, sampled_at_ + std::max(cost_.value_or(0) / policy_.busy_share / policy_.waits_before_hold,
                                                    policy_.shortest_check));
}

void Pacing::expect_growth(Seconds now, Bytes room) {
  next_sample_ =
      std::min(next_sample_, now + std::max({ratio(room, policy_.fastest_growth),
                                             cost_.value_or(0) / policy_.busy_share, policy_.shortest_sample}));
}

void Pacing::sampled(Seconds now, Seconds cost, const Situation& situation) {
  cost_ = std::lerp(cost_.value_or(cost), cost, 2 * policy_.tolerance);
  // A peak is only as exact as the samples are close, so they also follow changes of the jobs that are no danger.
  const Bytes change = std::abs(situation.resident - situation_.resident);
  const Bytes notable = std::max(scaled(situation.resident, policy_.tolerance / 2), policy_.small_process);
  const Seconds until_notable = change > 0 ? (now - sampled_at_) * ratio(notable, change) : policy_.standstill;
  const Seconds needed = situation.is_busy ? 0 : std::min(until_notable, ratio(situation.room, policy_.fastest_growth));
  situation_ = situation;
  sampled_at_ = now;
  next_sample_ = now + std::clamp(std::clamp(needed, *cost_ / policy_.busy_share, *cost_ / policy_.idle_share),
                                  policy_.shortest_sample, policy_.standstill);
}

}  // namespace memninja
