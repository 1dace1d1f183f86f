// Turns stored profiles into estimates.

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

Estimate Estimator::estimate(const JobKey& key, Bytes first_guess) {
  History history = store().find(key);
  if (seed_ && history.basis != Basis::kMeasured) {
    if (History seeded = seed_->find(key); seeded.basis > history.basis) history = std::move(seeded);
  }
  const Estimate from_command{.curve = {0, {first_guess}}};
  if (history.basis == Basis::kMeasured) {
    Estimate measured = estimate_from(history.runs, from_command);
    measured.is_outdated = history.is_of_other_source;
    return measured;
  }
  if (history.basis == Basis::kOtherFlags) {
    const Observation& heaviest = *std::ranges::max_element(
        history.runs, {}, [](const Observation& run) { return run.curve.peak() / run.threads; });
    return {Basis::kOtherFlags, {heaviest.curve.duration, {heaviest.curve.peak() / heaviest.threads}}};
  }
  const auto [siblings, fresh] = siblings_.try_emplace(key.siblings);
  if (fresh) siblings->second = store().find_siblings(key);
  return siblings->second ? Estimate{Basis::kSiblings, *siblings->second} : from_command;
}

}  // namespace memninja
