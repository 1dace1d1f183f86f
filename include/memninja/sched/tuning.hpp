// The policy's constants. They were chosen with `bench/sweep`, over many limits, job orders and traces.

#pragma once

namespace memninja::tuning {

// A job without a curve of its own is expected to reach a share of its siblings' mean peak, or a multiple of what it
// has reached. Admission expects less of siblings than the pause rule, since not all jobs peak at once. The pause rule
// expects little more of a job that has outgrown them, since a pause on a guess idles memory.
constexpr double kSiblingShare = 0.9;
constexpr double kSiblingNeed = 1.4;
constexpr double kRisingAdmit = 1.2;
constexpr double kRisingNeed = 1.1;

/// It is past its peak below this share of it, if that peak was at least `kRealPeak` of its siblings'.
constexpr double kPastPeakShare = 0.7;
constexpr double kRealPeak = 0.4;

/// How many times its size a wide nvcc job is taken to have had ahead, if it was evicted as soon as it started.
constexpr double kWideGrowth = 6;
/// The shares of the budget above which a job gives up threads that are mostly idle, and threads that are busy.
constexpr double kCheapShare = 0.1;
constexpr double kCostlyShare = 0.6;

/// A job on its first run is evicted once it has been paused for this share of the time that it has run.
constexpr double kIdleRent = 0.6;

/// A job is level if it will grow by less than `kLevelGrowth` of the budget in the next `kLevelSpan` of its time. It
/// then runs on until use is `kLevelRoom` of the way from the budget to the point of eviction.
constexpr double kLevelGrowth = 0.01;
constexpr double kLevelSpan = 0.025;
constexpr double kLevelRoom = 0.55;

/// How far a measured curve may be off in time and in height, and how much of the budget a plan of widths may fill.
constexpr double kTimeSlack = 0.04;
constexpr double kNeedSlack = 1.06;
constexpr double kPlanFill = 0.97;

/// How many jobs for each slot may start ahead of the first in the queue.
constexpr double kBypass = 2;

}  // namespace memninja::tuning
