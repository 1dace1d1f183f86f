#include "memninja/governor/sample_timer.hpp"

#include <algorithm>
#include <cstdlib>

#include "memninja/platform/system.hpp"

namespace memninja {

namespace {

/// One core faults in huge pages at 6 or 7 GiB a second, when another job has just freed them.
constexpr Bytes kFastestGrowthPerSecond = 10 * kGiB;
constexpr Seconds kShortestGlanceInterval = 0.002;
constexpr Seconds kLongestGlanceInterval = 0.1;
constexpr Seconds kShortestSampleInterval = 0.01;
constexpr Seconds kLongestSampleInterval = 1;
/// On a machine with far more jobs than cores, this process waits for its turn like any other.
constexpr Seconds kLeastReaction = 0.06;
/// A sample must be acted on, and the next one too if it comes just too early; and the next delay may be longer.
constexpr double kDelaysToAllowFor = 4;
constexpr double kDelayMemory = 0.95;
constexpr Seconds kSlowestChore = 1;
constexpr double kShareOfCore = 0.004;
/// The share while memory is short and moving, or while only samples can tell how near the user's figure is.
constexpr double kShareOfCoreWhenShort = 0.03;
constexpr Bytes kMovement = 16 * kMiB;

}  // namespace

Seconds time_to_take(Bytes room, int jobs) {
  const int growing = jobs <= 1 ? 1 : std::min(jobs, usable_cores());
  return std::clamp(ratio(room, kFastestGrowthPerSecond * growing) / 2, kShortestGlanceInterval,
                    kLongestGlanceInterval);
}

Seconds SampleTimer::sample_interval(int jobs) const {
  const Seconds usual = std::clamp(cost_ / kShareOfCore, kShortestSampleInterval, kLongestSampleInterval);
  const bool is_capped = sampled_room_ < sampled_free_ / 2;
  const bool is_watchful = is_capped || (is_short_ && sampled_room_ - room_ > kMovement);
  return is_watchful ? std::min(usual, std::max(time_to_take(room_, jobs), cost_ / kShareOfCoreWhenShort)) : usual;
}

bool SampleTimer::glance(Seconds now, Bytes free, int jobs) {
  const Bytes moved = std::abs(free - sampled_free_);
  room_ = sampled_room_ - moved;
  due_at_ = next_glance_ > 0 ? next_glance_ : now;
  const Bytes rise = scaled(sampled_free_ - free, 1 / std::max(now - sampled_at_, kShortestGlanceInterval));
  fastest_rise_ = std::max(fastest_rise_, rise);
  is_urgent_ = free < scaled(rise, std::max(kLeastReaction, kDelaysToAllowFor * delay_));
  if (moved > std::max(sampled_room_ / 8, kMiB) || now >= sampled_at_ + sample_interval(jobs)) return true;
  next_glance_ = std::min(now + time_to_take(room_, jobs), sampled_at_ + sample_interval(jobs));
  return false;
}

bool SampleTimer::is_tight() const { return is_short_ && sampled_free_ < scaled(fastest_rise_, kSlowestChore); }

void SampleTimer::sampled(Seconds now, Bytes free, Bytes room, int jobs, bool is_short) {
  is_short_ = is_short;
  sampled_at_ = now;
  sampled_free_ = free;
  sampled_room_ = room_ = room;
  next_glance_ = now + std::min(time_to_take(room, jobs), sample_interval(jobs));
}

void SampleTimer::acted(Seconds now) { delay_ = std::max(now - due_at_, kDelayMemory * delay_); }

void SampleTimer::replan(Seconds now, int jobs) {
  next_glance_ = std::min(next_glance_, now + time_to_take(room_, jobs));
}

}  // namespace memninja
