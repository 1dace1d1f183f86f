// Turns stored profiles into estimates.

#pragma once

#include <memory>
#include <unordered_map>

#include "memninja/profile/store.hpp"

namespace memninja {

/// Turns what the stores know into estimates, and decides what a run teaches. The user's store is opened on first use.
class Estimator {
 public:
  /// `seed` holds profiles to fall back on, such as a maintainer's; it is never written to the user's store.
  Estimator(std::string store_path, std::vector<Profile> seed);

  /// From this job, else this file with other flags, else its siblings, else `first_guess`.
  Estimate estimate(const JobKey& key, Bytes first_guess);
  /// Runs many `estimate` calls faster.
  void estimating(const std::function<void()>& estimates) { store().reading(estimates); }

  void record(const JobKey& key, Observation run) { store().save({key, std::move(run)}); }

 private:
  ProfileStore& store();

  std::string store_path_;
  std::unique_ptr<ProfileStore> store_;
  std::unique_ptr<ProfileStore> seed_;
  std::unordered_map<std::uint64_t, std::optional<Curve>> siblings_;
};

}  // namespace memninja
