// Expands the placeholders of NINJA_STATUS.

#pragma once

#include <deque>
#include <optional>
#include <string>

#include "memninja/record/live_file.hpp"

namespace memninja {

/// How memory stands at one moment of a build.
struct MemoryStatus {
  Bytes used = 0;
  Bytes budget = 0;
  int waiting = 0;
  /// How many large processes are held for memory.
  int held = 0;
  std::optional<Seconds> time_left{};
  /// How many of those are parked.
  int parked = 0;

  [[nodiscard]] bool holds_jobs_back() const { return waiting + held > 0; }
  /// Such as `5.1 GiB/7.6 GiB, 3 waiting, 2 held, 1 parked, 04:10 left`.
  [[nodiscard]] std::string describe() const;
  /// Such as `14.2 of 16.0 GiB, about 40 min left`.
  [[nodiscard]] std::string describe_for_log() const;
};

/// One line, such as `  04:10   1.2 GiB  parked     a.cu`.
std::string describe_live_job(const LiveJob& job);

/// The figures that a status line can show.
struct Progress {
  int total = 0;
  int started = 0;
  int finished = 0;
  /// Counts the job that is being reported.
  int running = 0;
  Seconds elapsed = 0;
  /// When the last few jobs finished.
  std::deque<Seconds> recent_ends{};

  Seconds finished_work = 0;
  /// How many unfinished jobs are in the build log, and how long they took then.
  int timed = 0;
  Seconds timed_work = 0;

  MemoryStatus memory{};
};

/// Expands the placeholders of NINJA_STATUS. Throws for an unknown one.
std::string format_status(std::string_view format, const Progress& progress);

}  // namespace memninja
