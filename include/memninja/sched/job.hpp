#pragma once

#include <optional>

#include "memninja/sched/events.hpp"

namespace memninja {

/// Memory-time as jobs take it now, and as their history has it.
struct Drift {
  double now = 0;
  double before = 0;
};

/// What the scheduler knows of one job.
struct Job {
  enum class State : std::uint8_t { kBlocked, kQueued, kRunning, kPaused, kEvicting, kDone };

  JobSpec spec;
  JobId id{};
  State state = State::kBlocked;
  /// Which of the estimate's widths it runs with, or will; never one before `widest`.
  std::size_t width = 0;
  std::size_t widest = 0;
  int runs = 0;
  bool alone = false;
  /// How many jobs started while this one was first in the queue.
  int bypassed = 0;
  /// Its place in the queue, fixed while it is in there.
  Seconds priority = 0;
  /// It waits until `patience_ends` for other programs to leave it this much.
  Bytes awaits = 0;
  Seconds patience_ends = 0;
  /// The most per thread that its family has been told of.
  Bytes reported_peak = 0;

  /// What it has added to its family's evidence of drift.
  Drift reported_drift{};

  /// The current run, or the last.
  struct Run {
    Seconds started = 0;
    Seconds progress = 0;  ///< Time spent running.
    Seconds idle = 0;      ///< Time spent paused.

    Seconds position = 0;  ///< Where on its measured curve it seems to be.
    Seconds last_change = 0;
    Bytes use = 0;
    Bytes peak = 0;
    /// The most that it has lately grown within one reaction time.
    Bytes burst = 0;
    Bytes window_use = 0;
    Seconds window_start = 0;
    /// Since when it has needed another build to give way.
    std::optional<Seconds> at_brink_since{};
    bool hosts_build = false;
    Reason eviction = Reason::kNoRoom;
  } run{};

  [[nodiscard]] const Width& chosen() const { return spec.estimate.widths[width]; }
  [[nodiscard]] int threads() const { return chosen().threads; }
  [[nodiscard]] std::size_t narrowest() const { return spec.estimate.widths.size() - 1; }
  [[nodiscard]] bool is_active() const {
    return state == State::kRunning || state == State::kPaused || state == State::kEvicting;
  }
  /// Whether the scheduler may pause or evict it.
  [[nodiscard]] bool can_yield() const { return spec.job_class != JobClass::kConsole && !run.hosts_build; }
  [[nodiscard]] bool is_measured() const { return spec.estimate.basis == Basis::kMeasured; }
  /// Whether its measured curve still describes this run.
  [[nodiscard]] bool follows_curve() const;

  /// Takes in a sample, `elapsed` after the last.
  void observe(Seconds now, Seconds elapsed, Bytes use);
};

/// The time that a job counts for when jobs are put in order. Short and unknown jobs all count the same, which
/// leaves them in ninja's order.
Seconds ordering_duration(Seconds expected);

}  // namespace memninja
