#pragma once

#include <deque>
#include <optional>
#include <string>

#include "memninja/base/units.hpp"

namespace memninja {

/// How memory stands at one moment of a build.
struct MemoryStatus {
  Bytes used = 0;
  Bytes budget = 0;
  int waiting = 0;
  int paused = 0;
  std::optional<Seconds> time_left{};

  [[nodiscard]] bool holds_jobs_back() const { return waiting + paused > 0; }
  /// Such as `5.1 GiB/7.6 GiB, 3 waiting, 1 paused, 4m 10s left`.
  [[nodiscard]] std::string describe() const;
};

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
