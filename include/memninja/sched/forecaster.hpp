#pragma once

#include "memninja/sched/job.hpp"

namespace memninja {

/// What a job will hold from now on.
struct Forecast {
  /// Null if its timing is unknown; then it is taken to hold `level` for good.
  const Curve* curve = nullptr;
  Seconds position = 0;
  double scale = 1;
  /// With a curve, what it holds now.
  Bytes level = 0;

  /// The most that it holds between two times from now.
  [[nodiscard]] Bytes between(Seconds from, Seconds to) const;
  [[nodiscard]] Bytes peak() const;
  /// The time until it ends; 0 if that is unknown.
  [[nodiscard]] Seconds remaining() const;
};

/// Predicts each job from its own history where that holds, and otherwise from its siblings in this build.
class Forecaster {
 public:
  /// Learns from a job's history, or from how far it has grown.
  void learn(Job& job);
  void learn_from_end(Job& job, Outcome outcome);

  /// For admission. It expects less than the worst, because not all jobs peak at once.
  [[nodiscard]] Forecast forecast(const Job& job) const;
  /// The peak that a running job must be able to reach.
  [[nodiscard]] Bytes peak_ahead(const Job& job) const;
  /// The peak of a whole run at one of the job's widths.
  [[nodiscard]] Bytes whole_peak(const Job& job, std::size_t width) const;
  /// The length of a whole run; 0 if nothing hints at it.
  [[nodiscard]] Seconds duration(const Job& job) const;
  /// Whether a job of unknown shape has fallen well below a peak that looks like its real one.
  [[nodiscard]] bool is_past_peak(const Job& job) const;

 private:
  struct Family {
    Bytes peak_sum = 0;  ///< Per thread.
    int peak_count = 0;
    Seconds duration_sum = 0;
    int finished = 0;
    Drift drift{};
  };

  void report(Job& job, Bytes per_thread);
  void report_drift(Job& job);
  /// The factor by which the job's history is expected to be off.
  [[nodiscard]] double drift_of(const Job& job) const;
  [[nodiscard]] Bytes sibling_peak(const Job& job, std::size_t width) const;
  [[nodiscard]] Bytes guess(const Job& job, double sibling_share, double growth) const;

  Table<FamilyId, Family> families_;
};

}  // namespace memninja
