#include "memninja/sim/what_if.hpp"

#include <algorithm>
#include <map>

#include "memninja/sched/headroom.hpp"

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
    SimJob job{.lanes = recorded.lanes,
               .busy_cores = typical_busy_cores(recorded.lanes),
               .needs = {recorded.needs.begin(), recorded.needs.end()},
               .phony = recorded.runs.empty()};
    job.spec = {recorded.job_class, families.try_emplace(recorded.family, FamilyId::at(families.size())).first->second,
                recorded.pool};
    const Curve guess{0, {recorded.first_guess}};
    job.spec.estimate = estimate_from({}, job.lanes, Basis::kCommand, guess);
    Estimate known = job.spec.estimate;
    if (!job.phony)
      known = estimate_from({{recorded.runs.back().threads, coarsened(recorded.curve, steps)}}, job.lanes,
                            Basis::kCommand, guess);
    job.curve = known.widths.front().curve;
    cold_.push_back(job);
    job.spec.estimate = std::move(known);
    warm_.push_back(std::move(job));
  }
}

SimResult WhatIf::run(Bytes limit, int slots, bool warm) const {
  return simulate(warm ? warm_ : cold_, {.limit = limit, .slots = slots, .pool_depths = pool_depths_});
}

std::optional<Seconds> WhatIf::time(Bytes limit, int slots, bool warm) const {
  const SimResult result = run(limit, slots, warm);
  if (!result.finished) return std::nullopt;
  if (result.restarts == 0) return result.time;
  // A few bytes can decide which job is evicted, so one run may be far from the usual.
  std::vector<Seconds> times = {result.time};
  for (const double share : {0.96, 0.98, 1.02, 1.04}) {
    if (const SimResult nearby = run(scaled(limit, share), slots, warm); nearby.finished) times.push_back(nearby.time);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Bytes WhatIf::least_memory() const {
  const auto narrow_peak = [](const SimJob& job) { return job.phony ? 0 : job.curve.peak() / job.lanes; };
  if (warm_.empty()) return 0;
  SimJob heaviest = *std::ranges::max_element(warm_, {}, narrow_peak);
  heaviest.needs.clear();
  heaviest.spec.pool = {};
  const Bytes peak = narrow_peak(heaviest);
  return least_that(peak, 2 * peak + 64 * kMiB,
                    [&](Bytes limit) { return simulate({heaviest}, {.limit = limit}).finished; });
}

Bytes WhatIf::enough_memory(int slots) const {
  const SimResult fastest = run(kUnlimited, slots, true);
  const Bytes least = least_memory();
  return least_that(least, std::max(least, 2 * fastest.peak + headroom_under(2 * fastest.peak)), [&](Bytes limit) {
    const SimResult result = run(limit, slots, true);
    return result.finished && result.time <= kAsFast * fastest.time;
  });
}

}  // namespace memninja
