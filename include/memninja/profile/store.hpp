// The profiles of past jobs, in SQLite.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memninja/profile/database.hpp"
#include "memninja/profile/key.hpp"
#include "memninja/sched/estimate.hpp"

namespace memninja {

struct Profile {
  JobKey key;
  Observation run;
};

/// What the store knows of one job.
struct History {
  Basis basis = Basis::kCommand;
  /// With `kMeasured`, runs of this very job. Otherwise, of this file built in another way.
  std::vector<Observation> runs{};
  bool is_of_other_source = false;
};

/// The profiles of past jobs, in SQLite. No method throws or waits long: a store in trouble just knows nothing.
class ProfileStore {
 public:
  static constexpr int kVersion = 2;
  static constexpr Bytes kDefaultCapacity = 128 * kMiB;

  /// An empty `path` keeps it in memory. Past `capacity`, the profiles seen longest ago are dropped.
  explicit ProfileStore(std::string path, Bytes capacity = kDefaultCapacity);
  ProfileStore(const ProfileStore&) = delete;
  ProfileStore& operator=(const ProfileStore&) = delete;
  ~ProfileStore();

  /// The user's own store, in the cache directory.
  static std::string default_path();

  /// Runs `lookups` under one lock, which is much faster than a lock for each.
  void reading(const std::function<void()>& lookups);
  History find(const JobKey& key);
  /// The mean duration, and mean peak of one process, of the job's siblings.
  std::optional<Curve> find_siblings(const JobKey& key);
  std::vector<Profile> all();

  /// If another process holds the lock, the profile is written with a later one, or at the end.
  void save(Profile profile);
  void save_all(std::vector<Profile> profiles);
  void forget(const std::vector<Profile>& profiles);
  /// Why the last operation failed; empty if it did not.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  void open(int patience_ms);
  void attempt(const std::function<void()>& operation);
  void flush(int patience_ms);
  void write(const Profile& profile);
  void prune();

  std::string path_;
  Bytes capacity_;
  std::unique_ptr<Database> database_;
  std::vector<Profile> unsaved_;
  std::string trouble_;
  bool was_set_aside_ = false;
  bool reads_are_blocked_ = false;
  int writes_ = 0;
  std::size_t retry_at_size_ = 0;
};

}  // namespace memninja
