#pragma once

#include <vector>

#include "memninja/sched/curve.hpp"

namespace memninja {

/// Where an estimate comes from, from the least trusted to the most.
enum class Basis { kCommand, kSiblings, kOtherFlags, kMeasured };

/// What a job is expected to need with some number of threads.
struct Width {
  int threads = 1;
  Curve curve{};
  /// The most that a run reached before it was killed.
  Bytes at_least = 0;
};

struct Estimate {
  Basis basis = Basis::kCommand;
  /// The command's own thread count first, then each narrower one that it can run with.
  std::vector<Width> widths{};
};

/// One run of a job, as it is remembered.
struct Observation {
  int threads = 1;
  Curve curve{};
  /// False if it was killed, which makes its peak a lower bound and its shape useless.
  bool complete = true;
};

/// How many cores an nvcc job with `lanes` threads keeps busy on average; its host phases use only one.
double typical_busy_cores(int lanes);

/// An estimate for a job with `lanes` threads from runs of that same job. `guess` serves if none was complete.
Estimate estimate_from(const std::vector<Observation>& runs, int lanes, Basis guess_basis, const Curve& guess);

}  // namespace memninja
