// Decides how often to look at memory. A quick check of the kernel's total is cheap, and comes so often that processes
// cannot use up the room between two. A sample of every process is dear, and comes when the total has moved or when it
// would cost no more than a fixed share of a core.

#pragma once

#include <optional>

#include "memninja/sched/policy.hpp"

namespace memninja {

class Pacing {
 public:
  /// What a sample has shown.
  struct Situation {
    /// Under the kernel's tightest limit.
    Bytes free = kUnlimited;
    /// What the processes may take before the controller has to act.
    Bytes room = kUnlimited;
    /// Processes are held or may have to be, so the start or end of any other is news.
    bool is_busy = false;
    /// What the jobs hold.
    Bytes resident = 0;
  };

  Pacing(int cores, const Policy& policy) : cores_(cores), policy_(policy) {}

  [[nodiscard]] Seconds next_check() const { return next_check_.value_or(0); }
  [[nodiscard]] Seconds next_sample() const { return next_sample_; }
  /// Takes in the kernel's total. Returns how much the processes may grow before a hold that is left to a later check
  /// would take effect.
  Bytes check(Seconds now, Bytes free, int runnable_threads);
  /// `cost` is the processor time of the sample.
  void sampled(Seconds now, Seconds cost, const Situation& situation);
  /// Brings the next sample forward to when `room` could be used up.
  void expect_growth(Seconds now, Bytes room);
  /// Brings it forward as far as its cost allows.
  void hurry();
  void sample_at(Seconds time) { next_sample_ = time; }

 private:
  int cores_;
  Policy policy_;
  Situation situation_;
  std::optional<Seconds> cost_;
  Seconds sampled_at_ = 0;
  Seconds next_sample_ = 0;
  std::optional<Seconds> next_check_;
  Seconds checked_at_ = 0;
  Bytes checked_free_ = 0;
  /// In bytes a second.
  double rise_ = 0;
  /// How late a check has come at worst. It fades with time.
  Seconds longest_wait_ = 0;
};

}  // namespace memninja
