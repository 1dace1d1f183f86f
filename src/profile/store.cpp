// The profiles of past jobs, in SQLite.
//
// The store uses SQLite's rollback journal, not WAL: WAL fails on the network file systems that hold many homes, and
// a commit for each compile is far too rare to need it. Commits are not synced, so they survive a crash of memninja
// but perhaps not of the machine, after which the file is set aside.
#include "memninja/profile/store.hpp"

#include <array>
#include <cstring>
#include <ctime>
#include <nlohmann/json.hpp>
#include <utility>

#include "memninja/base/diagnostics.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/file_path.hpp"
#include "memninja/base/path.hpp"
#include "memninja/platform/private_files.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/platform/shared_file.hpp"
#include "memninja/profile/stage_format.hpp"

namespace memninja {

namespace {

constexpr int kPatienceMs = 150;
constexpr int kImportPatienceMs = 3000;
constexpr int kWritesBetweenPrunes = 1000;

/// How many versions of one source are kept, for when a compiler cache brings an earlier one back.
constexpr int kVersionsKept = 4;

constexpr const char* kSchema = R"(
  CREATE TABLE runs (
    place INTEGER, flags INTEGER, variant INTEGER, content INTEGER, threads INTEGER, complete INTEGER,
    siblings INTEGER, name BLOB, seen INTEGER, seconds REAL, peak INTEGER, kib BLOB, stages BLOB, project BLOB,
    PRIMARY KEY (place, flags, variant, content, threads, complete, project));
  CREATE INDEX by_content ON runs (content, flags, variant);
  CREATE INDEX by_siblings ON runs (siblings);
  PRAGMA user_version = 2;)";

constexpr const char* kSetVersion1Aside =
    "DROP INDEX by_content; DROP INDEX by_siblings; ALTER TABLE runs RENAME TO old";
constexpr const char* kCopyVersion1 =
    "INSERT INTO runs SELECT *, NULL, CAST('(unknown)' AS BLOB) FROM old ORDER BY rowid; DROP TABLE old";

#define MEMNINJA_SAME_JOB "place = ?1 AND flags = ?2 AND variant = ?3 AND project = ?5"
constexpr const char* kDeleteSameBytes = "DELETE FROM runs WHERE " MEMNINJA_SAME_JOB " AND content = ?4";

#define MEMNINJA_SELECT \
  "SELECT place, flags, variant, content, threads, complete, siblings, name, seconds, kib, stages, project FROM runs "

/// A curve is stored as one 32-bit count of KiB for each step.
std::string pack(const Curve& curve) {
  std::vector<std::uint32_t> kib;
  kib.reserve(curve.steps.size());
  for (const Bytes step : curve.steps)
    kib.push_back(static_cast<std::uint32_t>(std::clamp<Bytes>(step / kKiB, 0, UINT32_MAX)));
  return {reinterpret_cast<const char*>(kib.data()), kib.size() * sizeof(std::uint32_t)};
}

Curve unpack(Seconds duration, std::string_view bytes) {
  Curve curve{duration > 0 && duration < 1e8 ? duration : 0};
  for (std::uint32_t kib = 0; bytes.size() >= sizeof kib; bytes.remove_prefix(sizeof kib)) {
    std::memcpy(&kib, bytes.data(), sizeof kib);
    curve.steps.push_back(kib * kKiB);
  }
  if (curve.steps.empty()) curve.steps = {0};
  return curve;
}

std::string pack_stages(const std::vector<Stage>& stages) {
  std::string bytes;
  if (!stages.empty()) nlohmann::json::to_msgpack(stages_to_json(stages), bytes);
  return bytes;
}

std::vector<Stage> unpack_stages(std::string_view bytes) {
  try {
    return bytes.empty() ? std::vector<Stage>() : stages_from_json(nlohmann::json::from_msgpack(bytes, true, false));
  } catch (const Error&) {
    return {};
  }
}

std::vector<Profile> read_profiles(Query& query) {
  std::vector<Profile> profiles;
  while (query.step()) {
    const auto hash = [&](int column) { return static_cast<std::uint64_t>(query.integer(column)); };
    const JobKey key{.place = hash(0),
                     .content = hash(3),
                     .flags = hash(1),
                     .variant = hash(2),
                     .siblings = hash(6),
                     .name = std::string(query.bytes(7)),
                     .project = std::string(query.bytes(11))};
    const int threads = static_cast<int>(std::clamp<std::int64_t>(query.integer(4), 1, 1024));
    profiles.push_back(
        {key, {threads, unpack(query.real(8), query.bytes(9)), query.integer(5) != 0, unpack_stages(query.bytes(10))}});
  }
  return profiles;
}

}  // namespace

ProfileStore::ProfileStore(std::string path, Bytes capacity) : path_(std::move(path)), capacity_(capacity) {
  attempt([this] { open(kPatienceMs); });
}

ProfileStore::~ProfileStore() { flush(kPatienceMs); }

std::string ProfileStore::default_path() {
  const auto directory = cache_directory();
  return directory ? *directory + "/profiles.db" : "";
}

void ProfileStore::open(int patience_ms) {
  std::error_code ignored;
  if (!path_.empty() && !std::filesystem::exists(file_path(path_), ignored)) {
    make_private_directory(std::string(parent_path(path_)));
    open_private_file(path_);
  }
  auto database = std::make_unique<Database>(path_.empty() ? ":memory:" : path_);
  database->set_patience(patience_ms);
  database->run("PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 1000000");
  const std::int64_t version = database->number("PRAGMA user_version");
  if (version < kVersion) {
    // Another build may upgrade it meanwhile, so the version is read again under the lock.
    database->run("BEGIN IMMEDIATE");
    const std::int64_t found = database->number("PRAGMA user_version");
    if (found == 1) database->run(kSetVersion1Aside);
    if (found < kVersion) database->run(kSchema);
    if (found == 1) database->run(kCopyVersion1);
    database->run("COMMIT");
  }
  if (version > kVersion) {
    trouble_ = text("{} was written by a later memninja", path_);
    return;
  }
  database_ = std::move(database);
}

void ProfileStore::attempt(const std::function<void()>& operation) {
  try {
    operation();
  } catch (const DatabaseError& error) {
    trouble_ = text("{}: {}", path_, error.what());
    diagnose("profile store {}", trouble_);
    reads_are_blocked_ = reads_are_blocked_ || error.is_busy();
    if (database_) database_->roll_back();
    if (!error.is_corruption() || std::exchange(was_set_aside_, true)) return;
    database_.reset();
    std::error_code ignored;
    std::filesystem::rename(
        file_path(path_), file_path(text("{}.corrupt-{}-{}", path_, std::time(nullptr), own_process().value)), ignored);
    std::filesystem::remove(file_path(path_ + "-journal"), ignored);
    trouble_.clear();
    attempt([this] { open(kPatienceMs); });
  }
}

void ProfileStore::reading(const std::function<void()>& lookups) {
  if (database_) attempt([&] { database_->run("BEGIN"); });
  if (database_) database_->set_patience(kPatienceMs);
  lookups();
  if (database_) database_->roll_back();
}

History ProfileStore::find(const JobKey& key) {
  struct Tier {
    const char* statement;
    bool is_same_job;
  };
  const std::array<Tier, 5> tiers = {{
      {MEMNINJA_SELECT "WHERE place = ?1 AND flags = ?2 AND variant = ?3 AND (content = ?4 OR ?6) "
                       "ORDER BY project = ?5 DESC, content = ?4 DESC, rowid DESC LIMIT 16",
       true},
      {MEMNINJA_SELECT "WHERE content = ?4 AND flags = ?2 AND variant = ?3 ORDER BY rowid DESC LIMIT 16", true},
      {MEMNINJA_SELECT "WHERE place = ?1 AND flags = ?2 LIMIT 16", false},
      {MEMNINJA_SELECT "WHERE place = ?1 LIMIT 16", false},
      {MEMNINJA_SELECT "WHERE content = ?4 LIMIT 16", false},
  }};
  History history;
  if (!database_ || reads_are_blocked_) return history;
  attempt([&] {
    for (const Tier& tier : tiers) {
      const auto profiles = read_profiles(
          database_->query(tier.statement)
              .with(key.place, key.flags, key.variant, key.content, std::string_view(key.project), !key.anonymous));
      if (profiles.empty()) continue;
      history.basis = tier.is_same_job ? Basis::kMeasured : Basis::kOtherFlags;
      const JobKey& best = profiles.front().key;
      history.is_of_other_source = best.content != key.content;
      for (const Profile& profile : profiles) {
        if (!tier.is_same_job || (profile.key.place == best.place && profile.key.content == best.content &&
                                  profile.key.project == best.project))
          history.runs.push_back(profile.run);
      }
      return;
    }
  });
  return history;
}

std::optional<Curve> ProfileStore::find_siblings(const JobKey& key) {
  std::optional<Curve> mean;
  if (!database_ || reads_are_blocked_) return mean;
  attempt([&] {
    Query query = database_->query(
        "SELECT count(*), avg(seconds), avg(peak / threads) FROM (SELECT * FROM runs WHERE siblings = ? AND complete "
        "LIMIT 64)");
    if (query.with(key.siblings).step() && query.integer(0) > 0)
      mean = Curve{query.real(1), {std::clamp<Bytes>(query.integer(2), 0, kUnlimited)}};
  });
  return mean;
}

std::vector<Profile> ProfileStore::all() {
  std::vector<Profile> profiles;
  if (database_) attempt([&] { profiles = read_profiles(database_->query(MEMNINJA_SELECT "ORDER BY rowid").with()); });
  return profiles;
}

void ProfileStore::save(Profile profile) {
  unsaved_.push_back(std::move(profile));
  // The running jobs must not go unwatched while we wait for a lock.
  // After a failure, the next try waits until twice as many are unsaved, so that all tries together take linear time.
  if (unsaved_.size() < retry_at_size_) return;
  flush(0);
  retry_at_size_ = 2 * unsaved_.size();
}

void ProfileStore::save_all(std::vector<Profile> profiles) {
  unsaved_ = std::move(profiles);
  flush(kImportPatienceMs);
}

void ProfileStore::forget(const std::vector<Profile>& profiles) {
  if (!database_) return;
  attempt([&] {
    database_->set_patience(kImportPatienceMs);
    database_->run("BEGIN EXCLUSIVE");
    for (const Profile& profile : profiles) {
      const JobKey& key = profile.key;
      database_->query(kDeleteSameBytes)
          .with(key.place, key.flags, key.variant, key.content, std::string_view(key.project))
          .step();
    }
    database_->run("COMMIT");
  });
}

void ProfileStore::flush(int patience_ms) {
  if (unsaved_.empty()) return;
  trouble_.clear();
  if (!database_) attempt([&] { open(patience_ms); });
  if (!database_) return;
  attempt([&] {
    database_->set_patience(patience_ms);
    database_->query("BEGIN EXCLUSIVE").step();
    for (const Profile& profile : unsaved_) write(profile);
    database_->query("COMMIT").step();
    unsaved_.clear();
  });
}

void ProfileStore::write(const Profile& profile) {
  const JobKey& key = profile.key;
  const Observation& run = profile.run;
  const auto erase = [&](const char* statement) {
    database_->query(statement)
        .with(key.place, key.flags, key.variant, key.content, std::string_view(key.project), kVersionsKept - 1)
        .step();
  };
  if (run.complete) erase(kDeleteSameBytes);
  // Without a path of its own, other bytes in the same place may be another project's.
  if (run.complete && !key.anonymous) {
    erase("DELETE FROM runs WHERE " MEMNINJA_SAME_JOB
          " AND rowid NOT IN (SELECT rowid FROM runs WHERE " MEMNINJA_SAME_JOB
          " AND complete ORDER BY rowid DESC LIMIT ?6)");
  }
  database_
      ->query(
          "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
          "ON CONFLICT (place, flags, variant, content, threads, complete, project) DO UPDATE SET "
          "seen = excluded.seen, peak = excluded.peak, kib = excluded.kib WHERE excluded.peak > peak")
      .with(key.place, key.flags, key.variant, key.content, run.threads, run.complete, key.siblings,
            std::string_view(key.name), std::time(nullptr), run.curve.duration, run.curve.peak(),
            std::string_view(pack(run.curve)), std::string_view(pack_stages(run.stages)), std::string_view(key.project))
      .step();
  if (writes_++ % kWritesBetweenPrunes == 0) prune();
}

void ProfileStore::prune() {
  const Bytes size = (database_->number("PRAGMA page_count") - database_->number("PRAGMA freelist_count")) *
                     database_->number("PRAGMA page_size");
  if (size <= capacity_) return;
  // A job that runs again gets a new row, so the lowest rows are those seen longest ago.
  database_
      ->query(
          "DELETE FROM runs WHERE rowid IN (SELECT rowid FROM runs ORDER BY rowid LIMIT (SELECT CAST(count(*) * ? AS "
          "INTEGER) FROM runs))")
      .with(1 - 0.75 * ratio(capacity_, size))
      .step();
}

}  // namespace memninja
