// What a job took in an earlier run, and what it is expected to take now.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memninja/sched/curve.hpp"

namespace memninja {

/// One process of a job.
struct Stage {
  std::string program{};
  /// Such as `sm_80`; empty for most programs.
  std::string architecture{};
  /// It starts `delay` after these earlier stages have ended.
  std::vector<std::uint32_t> after{};
  Seconds delay = 0;
  Curve curve{};
};

/// When the last stage would end if none were ever held.
Seconds duration_of(const std::vector<Stage>& stages);

/// One run of a job, as it is remembered.
struct Observation {
  /// The most large processes that it had at once.
  int threads = 1;
  /// The sum of its processes.
  Curve curve{};
  /// False if it was killed, which makes its peak a lower bound and its shape useless.
  bool complete = true;
  /// Empty if it had none that was large, or too many.
  std::vector<Stage> stages{};
};

/// Where an estimate comes from, from the least trusted to the most.
enum class Basis { kCommand, kSiblings, kOtherFlags, kMeasured };

struct Estimate {
  Basis basis = Basis::kCommand;
  Curve curve{};
  std::vector<Stage> stages{};
  /// What one of its processes reached in a run that was killed.
  Bytes at_least = 0;
  /// The source has been edited since it was measured.
  bool is_outdated = false;

  /// What one process of this very job is known to have needed; 0 if that is not known.
  [[nodiscard]] Bytes largest_process() const;
  /// How long it takes with one process at a time.
  [[nodiscard]] Seconds work() const;
};

/// An estimate from runs of the same job, the latest first. `guess` serves if none of them was complete.
Estimate estimate_from(const std::vector<Observation>& runs, Estimate guess);

}  // namespace memninja
