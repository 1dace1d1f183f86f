#pragma once

#include "memninja/sched/job.hpp"

namespace memninja {

/// What surrounded a run that was killed, refused memory or evicted.
struct Circumstances {
  Seconds now;
  MemoryView memory;
  /// The least that other programs have held during this build.
  Bytes least_foreign;
  /// Other jobs of this build were running too.
  bool had_company;
};

/// Decides whether and how the job runs again, and prepares it for that. The action is `kRetry` or `kGiveUp`.
Decision decide_retry(Job& job, Outcome outcome, const Circumstances& around);

}  // namespace memninja
