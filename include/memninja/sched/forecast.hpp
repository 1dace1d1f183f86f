// Predicts the memory of single processes, and adds those predictions up over the near future.

#pragma once

#include <array>
#include <map>
#include <string>

#include "memninja/sched/policy.hpp"
#include "memninja/sched/running_job.hpp"

namespace memninja {

/// Memory in equal steps from now to a horizon.
using Outlook = std::array<Bytes, 24>;

/// Follows one process along the curve that it took in the job's last run, if there was one.
class ProcessForecast {
 public:
  /// Call it when the process has become large, or has turned into another program.
  void identify(RunningJob& job, std::string_view program);
  /// `elapsed` is the time that it has run since the last call.
  void observe(Seconds elapsed, Bytes size, const Policy& policy);

  [[nodiscard]] bool has_curve() const { return curve_ != nullptr; }
  /// The longest chain of work that starts with it; 0 if that is not known. It does not fall as the process runs, since
  /// an order that keeps changing would park the same processes over and over.
  [[nodiscard]] Seconds chain() const { return chain_; }
  [[nodiscard]] Bytes peak() const { return peak_; }
  /// Whether it has given back a good part of its memory.
  [[nodiscard]] bool is_past_peak() const { return is_past_peak_; }
  /// 0 without a curve.
  [[nodiscard]] Seconds time_left() const;
  /// Without a curve, it is taken to stay at `guess`, or where it is if that is more.
  [[nodiscard]] Outlook until(Seconds horizon, Bytes guess) const;

 private:
  const Curve* curve_ = nullptr;
  Seconds chain_ = 0;
  Seconds position_ = 0;
  Bytes size_ = 0;
  Bytes peak_ = 0;
  bool is_past_peak_ = false;
};

/// What each program has peaked at in each family of jobs during this build.
class ProgramPeaks {
 public:
  /// A process that may still grow gives only a lower bound.
  void note(FamilyId family, const std::string& program, Bytes peak, bool is_final);
  [[nodiscard]] Bytes expected(FamilyId family, const std::string& program) const;

 private:
  struct Peaks {
    Bytes sum = 0;
    int count = 0;
    Bytes highest = 0;
  };
  std::map<std::pair<FamilyId, std::string>, Peaks> peaks_;
};

}  // namespace memninja
