#include "memninja/sched/estimate.hpp"

#include <algorithm>
#include <cstdlib>

namespace memninja {

namespace {

/// Memory grows with the threads. Time shrinks with them until they outnumber the cores that the job can use.
Curve at_width(const Curve& curve, int from, int to, double busy_cores) {
  const auto speed = [&](int threads) { return std::min<double>(threads, busy_cores); };
  return curve.scaled_by(static_cast<double>(to) / from, speed(from) / speed(to));
}

}  // namespace

double typical_busy_cores(int lanes) { return std::max(1.0, 0.6 * lanes); }

Estimate estimate_from(const std::vector<Observation>& runs, int lanes, Basis guess_basis, const Curve& guess) {
  const bool measured = std::ranges::any_of(runs, &Observation::complete);
  Estimate estimate{.basis = measured ? Basis::kMeasured : guess_basis};
  for (int threads = lanes;; threads = (threads + 1) / 2) {
    Width width{.threads = threads};
    const Observation* nearest = nullptr;
    for (const Observation& run : runs) {
      if (!run.complete) {
        if (run.threads <= threads || !measured)
          width.at_least = std::max(width.at_least, run.curve.peak() * std::min(threads, run.threads) / run.threads);
      } else if (nearest == nullptr || std::abs(run.threads - threads) < std::abs(nearest->threads - threads)) {
        nearest = &run;
      }
    }
    const double busy_cores = typical_busy_cores(lanes);
    width.curve = nearest != nullptr ? at_width(nearest->curve, nearest->threads, threads, busy_cores)
                                     : at_width(guess, lanes, threads, busy_cores);
    if (const Bytes peak = width.curve.peak(); measured && peak > 0 && width.at_least > peak) {
      width.curve = width.curve.scaled_by(1.1 * ratio(width.at_least, peak), 1);
    }
    estimate.widths.push_back(std::move(width));
    if (threads == 1) return estimate;
  }
}

}  // namespace memninja
