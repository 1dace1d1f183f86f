// Predicts the memory of single processes.

#include "memninja/sched/forecast.hpp"

#include <algorithm>
#include <optional>

namespace memninja {

void ProcessForecast::identify(RunningJob& job, std::string_view program) {
  int earlier = job.programs[std::string(program)]++;
  curve_ = nullptr;
  position_ = 0;
  chain_ = job.spec->time_after;
  const std::vector<Stage>& stages = job.spec->estimate.stages;
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    if (stages[i].program == program && earlier-- >= 0) found = i;
  }
  if (!found) return;
  curve_ = &stages[*found].curve;
  std::vector<Seconds> after(stages.size());
  for (std::size_t i = stages.size(); i-- > *found;) {
    for (const std::uint32_t before : stages[i].after)
      after[before] = std::max(after[before], after[i] + stages[i].curve.duration);
  }
  chain_ += curve_->duration + after[*found];
}

void ProcessForecast::observe(Seconds elapsed, Bytes size, const Policy& policy) {
  const auto with_tolerance = [&](Bytes amount) { return scaled(amount, 1 + policy.tolerance) + policy.small_process; };
  size_ = size;
  const bool has_risen = size > peak_;
  peak_ = std::max(peak_, size);
  is_past_peak_ = size < scaled(peak_, 1 - 2 * policy.tolerance);
  if (curve_ != nullptr && peak_ > with_tolerance(curve_->peak())) curve_ = nullptr;
  // A process that is ending shows no memory, and needs no room kept for it.
  if (size == 0) curve_ = nullptr;
  if (curve_ == nullptr) return;
  position_ += elapsed;
  // Machines differ in speed far more than in memory, so the size that it has reached corrects the clock.
  if (has_risen)
    position_ =
        std::max(position_, curve_->time_to_reach(std::min(scaled(peak_, 1 - policy.tolerance), curve_->peak())));
  if (!is_past_peak()) position_ = std::min(position_, curve_->time_to_reach(with_tolerance(peak_)));
}

Seconds ProcessForecast::time_left() const {
  return curve_ == nullptr ? 0 : std::max(curve_->duration - position_, curve_->step_duration());
}

Outlook ProcessForecast::until(Seconds horizon, Bytes guess) const {
  Outlook outlook{};
  if (curve_ == nullptr) {
    outlook.fill(std::max(size_, guess));
    return outlook;
  }
  const Seconds step = horizon / outlook.size();
  for (std::size_t i = 0; i < outlook.size(); ++i) {
    const Seconds from = step * static_cast<double>(i);
    if (from <= time_left()) outlook[i] = curve_->peak_between(position_ + from, position_ + from + step);
  }
  outlook[0] = std::max(outlook[0], size_);
  return outlook;
}

void ProgramPeaks::note(FamilyId family, const std::string& program, Bytes peak, bool is_final) {
  Peaks& peaks = peaks_[{family, program}];
  peaks.highest = std::max(peaks.highest, peak);
  peaks.sum += is_final ? peak : 0;
  peaks.count += is_final ? 1 : 0;
}

Bytes ProgramPeaks::expected(FamilyId family, const std::string& program) const {
  const auto found = peaks_.find({family, program});
  if (found == peaks_.end()) return 0;
  return found->second.count > 0 ? found->second.sum / found->second.count : found->second.highest;
}

}  // namespace memninja
