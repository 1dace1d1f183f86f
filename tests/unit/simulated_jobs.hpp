// Jobs for the simulator.

#pragma once

#include "memninja/sim/simulator.hpp"
#include "support.hpp"

namespace memninja {

constexpr Bytes kLimit = 4 * kGiB;

inline SimJob job_with(const Curve& curve, int threads = 1, JobClass job_class = JobClass::kCompiler) {
  return {.spec = {.job_class = job_class,
                   .estimate = {.curve = {0, {64 * kMiB}}},
                   .is_plain = job_class == JobClass::kCompiler},
          .stages = std::vector<Stage>(
              threads, {.program = job_class == JobClass::kCompiler ? "cicc" : "python3", .curve = curve})};
}

/// Rises to `peak` in the first half of its time, then falls to a quarter of it.
inline Curve spike(Bytes peak, Seconds duration = 20) {
  Curve curve{duration};
  for (int i = 1; i <= 20; ++i) curve.steps.push_back(i <= 10 ? peak * i / 10 : peak / 4);
  return curve;
}

/// Grows steadily to `peak` over its whole time.
inline Curve ramp(Bytes peak, Seconds duration) {
  Curve curve{duration};
  for (int i = 1; i <= 20; ++i) curve.steps.push_back(peak * i / 20);
  return curve;
}

}  // namespace memninja
