// What one build did, in memory.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memninja/profile/key.hpp"
#include "memninja/record/live_file.hpp"
#include "memninja/sched/inputs.hpp"

namespace memninja {

struct RecordedRun {
  Interval time{};
  /// How many large processes it had at its peak.
  int threads = 1;
  Outcome outcome = Outcome::kSucceeded;
  Bytes peak = 0;
  /// When none of its large processes could run, and when any was parked.
  std::vector<Interval> holds{};
  std::vector<Interval> parks{};
  /// What it had in memory, by the clock. It is empty unless that differs from the job's curve.
  Curve resident{};
};

/// A job of a build. One without runs only joins others: it is a phony target, or was never reached.
struct RecordedJob {
  std::uint32_t id = 0;
  std::vector<std::uint32_t> needs{};
  std::string output{};
  /// Only what `CommandInfo::summary` keeps.
  std::string command{};
  /// The program that held the most at the job's peak.
  std::string process{};
  JobClass job_class = JobClass::kCommand;
  std::uint32_t family = 0;
  PoolId pool{};
  bool is_plain = false;
  /// How many processes it was told to run side by side, beyond what its command says.
  int width = 1;
  Bytes first_guess = 0;
  /// When a slot was free for it and memory was not.
  std::vector<Interval> waits{};
  std::vector<RecordedRun> runs{};
  /// Of the last run.
  Curve curve{};
  std::vector<Stage> stages{};
  /// The directories of the builds that it ran, which keep their own records.
  std::vector<std::string> nested_builds{};
  /// If it was a hit in a compiler cache: where to find its last real compile.
  std::optional<JobKey> key{};

  [[nodiscard]] Bytes peak() const;
  [[nodiscard]] bool succeeded() const { return !runs.empty() && is_success(runs.back().outcome); }
};

struct MemorySample {
  Seconds time = 0;
  Bytes used = 0;
  /// The limit or the user's figure, less what other programs held.
  Bytes budget = 0;
  /// The kernel's own, which `used` cannot pass.
  Bytes limit = 0;
};

struct RecordHeader {
  std::string directory{};
  /// By `monotonic_now`. All other times count from here.
  Seconds started = 0;
  int slots = 1;
  std::vector<int> pool_depths{};
};

/// What one build did. Each job comes after those that it needs, and its id is its index.
struct BuildRecord {
  RecordHeader header{};
  std::vector<RecordedJob> jobs{};
  std::vector<MemorySample> memory{};
  /// The most that was held by memninja itself and by the programs between it and `memninja-run`, such as pip.
  Bytes held_by_callers = 0;
  /// When it was last written to; 0 if there has been no build.
  Mtime date = 0;
  /// The jobs that have not ended, if the build still runs.
  std::vector<LiveJob> running{};

  [[nodiscard]] Seconds duration() const;
  /// The moment of highest use.
  [[nodiscard]] MemorySample peak() const;
  /// The jobs that ran, heaviest first.
  [[nodiscard]] std::vector<const RecordedJob*> by_peak() const;
  /// The chain of jobs with the most running time, in the order that they ran.
  [[nodiscard]] std::vector<std::uint32_t> critical_path() const;

  /// Adds a build that started no earlier. If this one had ended by then, all of its jobs come first.
  void append(BuildRecord later);
};

/// Puts `jobs`, which may have any ids, into the order and numbering of a `BuildRecord`.
std::vector<RecordedJob> in_dependency_order(std::vector<RecordedJob> jobs);

/// The names that files and reports use.
std::string_view name_of(Outcome outcome);
std::optional<Outcome> outcome_named(std::string_view name);

}  // namespace memninja
