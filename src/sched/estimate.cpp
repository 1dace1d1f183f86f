// What a job took in an earlier run, and what it is expected to take now.

#include "memninja/sched/estimate.hpp"

#include <algorithm>

namespace memninja {

Seconds duration_of(const std::vector<Stage>& stages) {
  std::vector<Seconds> ends;
  for (const Stage& stage : stages) {
    Seconds start = 0;
    for (const std::uint32_t earlier : stage.after) start = std::max(start, ends[earlier]);
    ends.push_back(start + stage.delay + stage.curve.duration);
  }
  return ends.empty() ? 0 : std::ranges::max(ends);
}

Bytes Estimate::largest_process() const {
  Bytes largest = at_least;
  for (const Stage& stage : stages) largest = std::max(largest, stage.curve.peak());
  return largest;
}

Seconds Estimate::work() const {
  Seconds sum = 0;
  for (const Stage& stage : stages) sum += stage.curve.duration;
  return std::max(sum, curve.duration);
}

Estimate estimate_from(const std::vector<Observation>& runs, Estimate guess) {
  const auto complete = std::ranges::find_if(runs, &Observation::complete);
  Estimate estimate =
      complete == runs.end() ? std::move(guess) : Estimate{Basis::kMeasured, complete->curve, complete->stages};
  for (const Observation& run : runs) {
    if (!run.complete) estimate.at_least = std::max(estimate.at_least, run.curve.peak() / run.threads);
  }
  return estimate;
}

}  // namespace memninja
