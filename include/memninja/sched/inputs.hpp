// What the controller is told: about jobs, about their processes, and about the memory around them.

#pragma once

#include <string_view>

#include "memninja/base/ids.hpp"
#include "memninja/sched/estimate.hpp"

namespace memninja {

enum class JobClass { kConsole, kCommand, kCompiler };

struct JobSpec {
  JobClass job_class = JobClass::kCommand;
  /// Jobs of one family are alike, so each says something about the others.
  FamilyId family{0};
  PoolId pool{};
  Estimate estimate{};
  /// It is a plain compile or link, which can be ended and run again.
  bool is_plain = false;
  /// How many processes it could run side by side if it were told to.
  int spare_width = 1;
  /// The longest chain of work that waits for it, in time and in commands.
  Seconds time_after = 0;
  int commands_after = 0;
  /// Its place in the manifest.
  std::uint32_t order = 0;
  /// False once it has been ended because it could not be parked.
  bool can_be_parked = true;
};

enum class Outcome {
  kSucceeded,
  kCached,      ///< It succeeded from a compiler cache, so its memory says nothing about the file.
  kFailed,      ///< It failed and must not run again.
  kKilled,      ///< By the kernel, earlyoom or a sandbox.
  kRefused,     ///< An allocation failed.
  kEnded,       ///< On the scheduler's own decision.
  kNotStarted,  ///< The system had no room for another process.
};

constexpr bool is_success(Outcome outcome) { return outcome == Outcome::kSucceeded || outcome == Outcome::kCached; }
constexpr bool is_for_lack_of_memory(Outcome outcome) {
  return outcome == Outcome::kKilled || outcome == Outcome::kRefused || outcome == Outcome::kEnded;
}

/// How readily a process yields, from never to first.
enum class Role { kConsole, kUnderTimeLimit, kOther, kCompiler };

struct ProcessUsage {
  ProcessId id{};
  JobId job{};
  Role role = Role::kCompiler;
  std::string_view program{};
  Bytes resident = 0;
  Bytes parked = 0;
  Seconds cpu_time = 0;
  bool has_children = false;
  bool can_hold = true;
  bool can_park = true;
  /// Its memory is on its way out or in.
  bool is_moving = false;
  /// It is a compiler or linker that can run with a part of its memory in a file, or with more of it if it `is_paged`.
  bool can_page = false;
  bool is_paged = false;
  Bytes paged = 0;
  bool has_filled_disk = false;
  /// It `is_moving` to its file.
  bool is_paging_out = false;
  /// Parking it has turned out to be impossible, so only ending its job gets its memory back.
  bool refuses_parking = false;
  /// It runs, or waits for a core.
  bool is_runnable = false;
  /// It is a build tool such as make, which starts jobs of its own accord.
  bool is_build_tool = false;
  /// It has started a process that is a job of its own.
  bool has_inner_job = false;
  /// Processes that feed each other through pipes have the same one, which is the id of one of them.
  ProcessId group{};

  [[nodiscard]] Bytes size() const { return resident + parked + paged; }
};

/// Each line is the most that this build's processes may hold together, given what everything else holds now.
struct MemoryView {
  /// What to plan with.
  Bytes budget = kUnlimited;
  /// Above this, processes stop until parking has made room.
  Bytes brake = kUnlimited;
  /// Where the kernel's limit is reached, and where it kills.
  Bytes ceiling = kUnlimited;
  Bytes fatal = kUnlimited;
  /// The kernel's limit itself.
  Bytes limit = kUnlimited;

  /// What other programs hold, apart from files in memory and other builds.
  Bytes foreign = 0;
  /// What files in memory hold, whoever wrote them.
  Bytes in_files = 0;
  /// The growth that older builds expect.
  Bytes promised = 0;
  bool has_older_build = false;
  bool has_younger_build = false;

  bool can_park = true;
  bool can_page = true;
  bool can_swap = false;
  bool kills_everything = false;
  Seconds thrashed_for = 0;
};

}  // namespace memninja
