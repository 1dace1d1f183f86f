#include "memninja/sched/job.hpp"

#include <algorithm>

namespace memninja {

namespace {

/// The time from a growth to the moment that a pause has stopped it, on a busy machine.
constexpr Seconds kReactionTime = 0.05;
constexpr double kCurveTolerance = 1.15;
constexpr Bytes kCurveNoise = 8 * kMiB;

}  // namespace

Seconds ordering_duration(Seconds expected) { return std::max(expected, 0.25); }

bool Job::follows_curve() const {
  return is_measured() && (!is_active() || run.peak <= scaled(chosen().curve.peak(), kCurveTolerance) + kCurveNoise);
}

void Job::observe(Seconds now, Seconds elapsed, Bytes use) {
  if (use != run.use || state != State::kRunning) run.last_change = now;
  run.use = use;
  run.peak = std::max(run.peak, use);
  if (state == State::kPaused) run.idle += elapsed;
  if (state != State::kRunning) return;
  run.progress += elapsed;

  const Seconds window = run.progress - run.window_start;
  run.burst = std::max(run.burst, scaled(use - run.window_use, kReactionTime / std::max(window, kReactionTime)));
  if (window >= kReactionTime) {
    run.burst = scaled(run.burst, 0.8);
    run.window_start = run.progress;
    run.window_use = use;
  }

  if (!is_measured()) return;
  // Machines differ in speed far more than in memory, so what the job has reached corrects the clock.
  const Curve& curve = chosen().curve;
  const Seconds earliest = curve.time_to_reach(std::min(scaled(run.peak, 1 / kCurveTolerance), curve.peak()));
  const Bytes ahead = scaled(run.peak, 1.3) + kCurveNoise;
  const bool has_peak_ahead = run.peak + kCurveNoise / 2 < scaled(curve.peak(), 0.96);
  const Seconds latest = curve.time_to_reach(has_peak_ahead ? std::min(ahead, curve.peak()) : ahead);
  const bool still_rising = use >= scaled(run.peak, 0.8);
  run.position = std::max(earliest, still_rising ? std::min(run.position + elapsed, std::max(latest, run.position))
                                                 : run.position + elapsed);
}

}  // namespace memninja
