// Plays a recorded build on other machines.

#include "memninja/sim/what_if.hpp"

#include <algorithm>
#include <map>

namespace memninja {

namespace {

/// The curves of a huge build are made coarser, to this many steps in all, so that an answer takes seconds.
constexpr std::size_t kMostSimulatedSteps = 100'000;
constexpr double kSearchPrecision = 1.02;
/// A build within this factor of the fastest counts as no slower.
constexpr double kAsFast = 1.02;

Curve coarsened(const Curve& curve, std::size_t steps) {
  if (curve.steps.size() <= steps) return curve;
  Curve coarse{curve.duration, std::vector<Bytes>(steps)};
  for (std::size_t i = 0; i < curve.steps.size(); ++i) {
    Bytes& step = coarse.steps[i * steps / curve.steps.size()];
    step = std::max(step, curve.steps[i]);
  }
  return coarse;
}

/// A job whose stages are not known is taken to be as many equal processes as it had at its peak.
std::vector<Stage> stages_of(const RecordedJob& job, std::size_t steps) {
  if (job.runs.empty()) return {};
  const int threads = job.runs.back().threads;
  std::vector<Stage> stages = job.stages;
  if (stages.empty()) stages.assign(threads, {.program = job.process, .curve = job.curve.scaled_by(1.0 / threads, 1)});
  for (Stage& stage : stages) stage.curve = coarsened(stage.curve, std::max<std::size_t>(steps / stages.size(), 1));
  return stages;
}

/// The least amount from `low` to `high` that `suffices`, which `high` must.
template <class Suffices>
Bytes least_that(Bytes low, Bytes high, Suffices&& suffices) {
  while (high > scaled(low, kSearchPrecision) + kMiB) {
    const Bytes middle = (low + high) / 2;
    (suffices(middle) ? high : low) = middle;
  }
  return (high + kMiB - 1) / kMiB * kMiB;
}

}  // namespace

WhatIf::WhatIf(const BuildRecord& record) : pool_depths_(record.header.pool_depths) {
  const std::size_t steps =
      std::max<std::size_t>(kMostSimulatedSteps / std::max<std::size_t>(record.jobs.size(), 1), 1);
  std::map<std::uint32_t, FamilyId> families;
  for (const RecordedJob& recorded : record.jobs) {
    SimJob job{.spec = {.job_class = recorded.job_class,
                        .family = families.try_emplace(recorded.family, FamilyId::at(families.size())).first->second,
                        .pool = recorded.pool,
                        .estimate = {.curve = {0, {recorded.first_guess}}},
                        .is_plain = recorded.is_plain,
                        .spare_width = recorded.width},
               .stages = stages_of(recorded, steps),
               .threads = recorded.width > 1 ? 1 : INT32_MAX,
               .needs = {recorded.needs.begin(), recorded.needs.end()}};
    cold_.push_back(job);
    give_profile(job);
    warm_.push_back(std::move(job));
  }
}

SimResult WhatIf::run(Bytes limit, int slots, bool warm) const {
  return simulate(warm ? warm_ : cold_, {.limit = limit, .slots = slots, .pool_depths = pool_depths_});
}

std::optional<Seconds> WhatIf::time(Bytes limit, int slots, bool warm) const {
  const SimResult result = run(limit, slots, warm);
  return result.finished ? std::optional(result.time) : std::nullopt;
}

// Every other process can be parked, so the largest one alone decides. The kernel and memninja need a little too.
Bytes WhatIf::least_memory() const {
  Bytes largest = 0;
  for (const SimJob& job : warm_) {
    for (const Stage& stage : job.stages) largest = std::max(largest, stage.curve.peak());
  }
  return (largest + largest / 100 + 8 * kMiB + kMiB - 1) / kMiB * kMiB;
}

Bytes WhatIf::enough_memory(int slots) const {
  const SimResult fastest = run(kUnlimited, slots, true);
  const Bytes least = least_memory();
  return least_that(least, std::max(least, 2 * fastest.peak + Policy().headroom_under(2 * fastest.peak)),
                    [&](Bytes limit) {
                      const SimResult result = run(limit, slots, true);
                      return result.finished && result.time <= kAsFast * fastest.time;
                    });
}

}  // namespace memninja
