#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memninja/sched/curve.hpp"
#include "memninja/sched/events.hpp"

namespace memninja {

struct Interval {
  Seconds from = 0;
  Seconds to = 0;
};

struct RecordedRun {
  Interval time{};
  int threads = 1;
  Outcome outcome = Outcome::kSucceeded;
  Bytes peak = 0;
  std::vector<Interval> pauses{};
};

/// A job of a build. One without runs only joins others: it is a phony target, or was never reached.
struct RecordedJob {
  std::uint32_t id = 0;
  std::vector<std::uint32_t> needs{};
  std::string output{};
  std::string command{};
  /// The program that held the most at the job's peak.
  std::string process{};
  JobClass job_class = JobClass::kCommand;
  std::uint32_t family = 0;
  PoolId pool{};
  /// The threads that its command asks for.
  int lanes = 1;
  Bytes first_guess = 0;
  /// When a slot was free for it and memory was not.
  std::vector<Interval> waits{};
  std::vector<RecordedRun> runs{};
  /// Of the last run.
  Curve curve{};
  /// The directories of the builds that it ran, which keep their own records.
  std::vector<std::string> nested_builds{};

  [[nodiscard]] Bytes peak() const;
  [[nodiscard]] bool succeeded() const { return !runs.empty() && runs.back().outcome <= Outcome::kSucceededCheaply; }
};

struct MemorySample {
  Seconds time = 0;
  Bytes used = 0;
  Bytes budget = 0;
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

std::string_view name_of(Outcome outcome);

}  // namespace memninja
