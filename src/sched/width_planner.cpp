// Narrow jobs take longer but hold less memory-time, so the best widths depend on the whole build. The planner packs
// the heaviest jobs onto a timeline for each of a few caps on one job's share, and then varies the best packing.
#include "memninja/sched/width_planner.hpp"

#include <algorithm>

#include "memninja/sched/timeline.hpp"
#include "memninja/sched/tuning.hpp"

namespace memninja {

namespace {

constexpr std::size_t kPlannedJobs = 48;
constexpr std::size_t kVariedJobs = 8;
constexpr std::size_t kPlanBins = 400;

using Widths = std::vector<std::size_t>;

const Curve& curve_at(const Job& job, std::size_t width) { return job.spec.estimate.widths[width].curve; }

double memory_time(const Curve& curve) {
  double sum = 0;
  for (const Bytes step : curve.steps) sum += static_cast<double>(step);
  return sum * curve.step_duration();
}

std::size_t width_under(const Job& job, Bytes cap) {
  std::size_t width = job.widest;
  while (width < job.narrowest() && curve_at(job, width).peak() > cap) ++width;
  return width;
}

class WidthPlanner {
 public:
  WidthPlanner(std::vector<Job*> jobs, Bytes budget, int slots)
      : jobs_(std::move(jobs)), budget_(budget), slots_(slots) {
    std::ranges::stable_sort(jobs_, std::greater{}, [](const Job* job) { return memory_time(curve_at(*job, 0)); });
  }

  void plan() {
    Widths best = capped(budget_);
    Seconds best_time = makespan(best);
    const auto consider = [&](const Widths& widths) {
      if (widths == best) return;
      // A narrower plan must win clearly, since its times are the less certain.
      if (const Seconds time = makespan(widths); time < 0.98 * best_time) {
        best = widths;
        best_time = time;
      }
    };
    for (const int share : {2, 3, 4, 6, 8, 12, 16}) consider(capped(budget_ / share));
    for (std::size_t i = 0; i < std::min(jobs_.size(), kVariedJobs); ++i) {
      for (std::size_t width = width_under(*jobs_[i], budget_); width <= jobs_[i]->narrowest(); ++width) {
        Widths varied = best;
        varied[i] = width;
        consider(varied);
      }
    }
    for (std::size_t i = 0; i < jobs_.size(); ++i) jobs_[i]->width = best[i];
  }

 private:
  [[nodiscard]] Widths capped(Bytes cap) const {
    Widths widths;
    for (const Job* job : jobs_) widths.push_back(width_under(*job, cap));
    return widths;
  }

  [[nodiscard]] Seconds makespan(const Widths& widths) const {
    const auto curve = [&](std::size_t i) -> const Curve& { return curve_at(*jobs_[i], widths[i]); };
    const auto chain = [&](std::size_t i) { return curve(i).duration + jobs_[i]->spec.chain_after; };
    std::vector<std::size_t> packed;
    Seconds work = 0;
    Seconds longest = 0;
    Seconds packed_fill = 0;
    Seconds other_fill = 0;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      work += curve(i).duration;
      longest = std::max(longest, chain(i));
      (i < kPlannedJobs ? packed_fill : other_fill) += memory_time(curve(i)) / static_cast<double>(budget_);
      if (i < kPlannedJobs) packed.push_back(i);
    }
    std::ranges::stable_sort(packed, std::greater{}, chain);

    Timeline timeline(std::max(longest + 4 * packed_fill, 1e-3), kPlanBins);
    Seconds end = 0;
    for (const std::size_t i : packed) {
      Timeline::Shape shape = timeline.shape_of({.curve = &curve(i)});
      for (Bytes& bin : shape) bin = std::min(bin, budget_);
      const std::size_t start = timeline.earliest_fit(shape, budget_).value_or(kPlanBins);
      timeline.book(shape, start);
      end = std::max(end, static_cast<double>(start) * timeline.bin_duration() + chain(i));
    }
    return std::max({end + other_fill, longest, work / slots_});
  }

  std::vector<Job*> jobs_;
  Bytes budget_;
  int slots_;
};

/// Whether the largest jobs could all run at once at their full width.
bool is_plentiful(const std::vector<Job*>& jobs, Bytes budget, int slots) {
  std::vector<Bytes> peaks;
  peaks.reserve(jobs.size());
  for (const Job* job : jobs) peaks.push_back(curve_at(*job, job->widest).peak());
  std::ranges::sort(peaks, std::greater{});
  for (std::size_t i = 0; i < std::min<std::size_t>(peaks.size(), slots) && budget >= 0; ++i) budget -= peaks[i];
  return budget >= 0;
}

}  // namespace

void plan_widths(std::span<Job* const> jobs, Bytes budget, int slots) {
  std::vector<Job*> measured;
  std::ranges::copy_if(jobs, std::back_inserter(measured), &Job::is_measured);
  for (Job* job : measured) job->width = job->widest;
  budget = std::max(scaled(budget, tuning::kPlanFill), kMiB);
  if (!is_plentiful(measured, budget, slots)) WidthPlanner(std::move(measured), budget, slots).plan();
}

std::size_t width_for_share(const Job& job, const Forecaster& forecaster, Bytes budget, bool contended) {
  const std::vector<Width>& widths = job.spec.estimate.widths;
  // A job that was stopped while it grew had, as a rule, most of its growth ahead. One that had outlasted its siblings
  // has less of it left, and would lose the most time with fewer threads.
  const Seconds usual = forecaster.duration(job);
  const double growth = 1 + tuning::kWideGrowth / (1 + (usual > 0 ? job.run.progress / usual : 0));
  const auto is_too_wide = [&](std::size_t width) {
    if (!contended) return forecaster.whole_peak(job, width) > budget;
    const Bytes expected = std::max(forecaster.whole_peak(job, width), scaled(widths[width].at_least, growth));
    // Giving up threads that are mostly idle costs little time. Giving up busy ones saves no memory-time.
    const bool is_cheap = widths[width + 1].threads >= 0.8 * typical_busy_cores(widths.front().threads);
    return expected > scaled(budget, is_cheap ? tuning::kCheapShare : tuning::kCostlyShare);
  };
  std::size_t width = job.widest;
  while (width < job.narrowest() && is_too_wide(width)) ++width;
  return width;
}

}  // namespace memninja
