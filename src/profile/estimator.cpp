#include "memninja/profile/estimator.hpp"

#include <algorithm>

namespace memninja {

Estimator::Estimator(std::string store_path, std::vector<Profile> seed) : store_path_(std::move(store_path)) {
  if (seed.empty()) return;
  seed_ = std::make_unique<ProfileStore>("");
  seed_->save_all(std::move(seed));
}

ProfileStore& Estimator::store() {
  if (!store_) store_ = std::make_unique<ProfileStore>(store_path_);
  return *store_;
}

Estimate Estimator::estimate(const JobKey& key, int lanes, Bytes first_guess) {
  History history = store().find(key);
  if (seed_ && history.basis != Basis::kMeasured) {
    if (History seeded = seed_->find(key); seeded.basis > history.basis) history = std::move(seeded);
  }
  const Curve from_command{0, {first_guess}};
  if (history.basis == Basis::kMeasured) return estimate_from(history.runs, lanes, Basis::kCommand, from_command);
  if (history.basis == Basis::kOtherFlags) {
    const Observation& heaviest = *std::ranges::max_element(
        history.runs, {}, [](const Observation& run) { return run.curve.peak() / run.threads; });
    return estimate_from({}, lanes, Basis::kOtherFlags,
                         {heaviest.curve.duration, {heaviest.curve.peak() / heaviest.threads * lanes}});
  }
  const auto [siblings, fresh] = siblings_.try_emplace(key.siblings);
  if (fresh) siblings->second = store().find_siblings(key);
  if (!siblings->second) return estimate_from({}, lanes, Basis::kCommand, from_command);
  return estimate_from({}, lanes, Basis::kSiblings, siblings->second->scaled_by(lanes, 1));
}

bool looks_like_cache_hit(Bytes peak, const Estimate& expected, const Width& width) {
  // A hit may run the preprocessor, but hardly needs more than this.
  constexpr Bytes kHitPeak = 40 * kMiB;
  const Bytes known = std::max(expected.basis >= Basis::kOtherFlags ? width.curve.peak() : 0, width.at_least);
  return peak < kHitPeak || peak < scaled(known, 0.7);
}

}  // namespace memninja
