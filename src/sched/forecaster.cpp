#include "memninja/sched/forecaster.hpp"

#include <algorithm>
#include <utility>

#include "memninja/sched/tuning.hpp"

namespace memninja {

Bytes Forecast::between(Seconds from, Seconds to) const {
  if (curve == nullptr) return level;
  if (from > remaining()) return 0;
  const Seconds slack = tuning::kTimeSlack * to;
  const Bytes expected = scaled(curve->peak_between(position + from - slack, position + to + slack), scale);
  return from <= 0 ? std::max(expected, level) : expected;
}

Bytes Forecast::peak() const {
  return curve == nullptr ? level : std::max(level, scaled(curve->peak_between(position, curve->duration), scale));
}

Seconds Forecast::remaining() const {
  if (curve == nullptr) return 0;
  return std::max(curve->duration - position, 0.05 * curve->duration) * (1 + tuning::kTimeSlack);
}

void Forecaster::learn(Job& job) {
  const Family& family = families_.reach(job.spec.family);
  const Bytes known = job.is_measured() ? job.chosen().curve.peak() : 0;
  if (job.is_active() && !job.follows_curve()) report_drift(job);
  const Bytes per_thread = std::max(known, job.is_active() ? job.run.peak : 0) / job.threads();
  // A job that is still rising shows only a lower bound, which is news only if it is above the mean.
  const bool telling = known > 0 || is_past_peak(job) || per_thread * family.peak_count >= family.peak_sum;
  report(job, telling ? per_thread : 0);
}

void Forecaster::report(Job& job, Bytes per_thread) {
  Family& family = families_[job.spec.family];
  family.peak_count += (per_thread > 0 ? 1 : 0) - (job.reported_peak > 0 ? 1 : 0);
  family.peak_sum += per_thread - std::exchange(job.reported_peak, per_thread);
}

void Forecaster::learn_from_end(Job& job, Outcome outcome) {
  report(job, outcome == Outcome::kSucceeded ? job.run.peak / job.threads() : 0);
  if (outcome != Outcome::kSucceeded) return;
  Family& family = families_[job.spec.family];
  family.duration_sum += job.run.progress;
  ++family.finished;
  report_drift(job);
}

namespace {
double weight_of(const Job& job) {
  return static_cast<double>(job.chosen().curve.peak()) * job.chosen().curve.duration;
}
}  // namespace

void Forecaster::report_drift(Job& job) {
  if (!job.is_measured() || weight_of(job) == 0 || job.run.peak == 0) return;
  const Drift own{weight_of(job) * std::min(ratio(job.run.peak, job.chosen().curve.peak()), 4.0), weight_of(job)};
  const Drift old = std::exchange(job.reported_drift, own);
  Drift& all = families_[job.spec.family].drift;
  all = {all.now + own.now - old.now, all.before + own.before - old.before};
}

// Samples miss the peaks of short jobs, so those must not sway the forecast for a long one.
double Forecaster::drift_of(const Job& job) const {
  const Drift& all = families_[job.spec.family].drift;
  const double prior = weight_of(job) + 1;
  return (all.now + prior) / (all.before + prior);
}

Bytes Forecaster::sibling_peak(const Job& job, std::size_t width) const {
  const Family& family = families_[job.spec.family];
  const Width& option = job.spec.estimate.widths[width];
  const Bytes mean = family.peak_count == 0 ? 0 : family.peak_sum / family.peak_count * option.threads;
  if (job.is_measured()) return scaled(option.curve.peak(), drift_of(job));
  if (job.spec.estimate.basis == Basis::kOtherFlags) return option.curve.peak();
  // Siblings that are still growing can only raise the first guess.
  return family.finished > 0 && mean > 0 ? mean : std::max(mean, option.curve.peak());
}

Bytes Forecaster::whole_peak(const Job& job, std::size_t width) const {
  return std::max(sibling_peak(job, width), job.spec.estimate.widths[width].at_least);
}

Seconds Forecaster::duration(const Job& job) const {
  const Family& family = families_[job.spec.family];
  if (job.spec.estimate.basis >= Basis::kOtherFlags || family.finished == 0) return job.chosen().curve.duration;
  return family.duration_sum / family.finished;
}

bool Forecaster::is_past_peak(const Job& job) const {
  return job.run.use < scaled(job.run.peak, tuning::kPastPeakShare) && job.run.peak >= job.chosen().at_least &&
         job.run.peak >= scaled(sibling_peak(job, job.width), tuning::kRealPeak);
}

Bytes Forecaster::guess(const Job& job, double sibling_share, double growth) const {
  const Bytes start = std::max(scaled(sibling_peak(job, job.width), sibling_share), job.chosen().at_least);
  if (!job.is_active()) return start;
  if (job.run.hosts_build || is_past_peak(job)) return job.run.use;
  return std::max(start, scaled(job.run.peak, growth));
}

Forecast Forecaster::forecast(const Job& job) const {
  if (!job.follows_curve() || job.run.hosts_build)
    return {.level = guess(job, tuning::kSiblingShare, tuning::kRisingAdmit)};
  const Curve& curve = job.chosen().curve;
  if (!job.is_active()) return {&curve, 0, drift_of(job), 0};
  const double drift = is_past_peak(job) ? 1 : drift_of(job);
  return {&curve, job.run.position, std::max(drift, ratio(job.run.peak, curve.peak() + 1)), job.run.use};
}

Bytes Forecaster::peak_ahead(const Job& job) const {
  if (job.follows_curve()) return scaled(forecast(job).peak(), tuning::kNeedSlack);
  return guess(job, tuning::kSiblingNeed, tuning::kRisingNeed);
}

}  // namespace memninja
