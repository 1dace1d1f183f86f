// What the table of jobs and the table of processes both know of a job that has started.

#pragma once

#include <map>
#include <optional>
#include <string>

#include "memninja/sched/decision.hpp"
#include "memninja/sched/inputs.hpp"

namespace memninja {

struct RunningJob {
  const JobSpec* spec = nullptr;
  Seconds started = 0;
  /// It was told to run more processes than its command says. Each one after the first needs an idle slot.
  bool is_widened = false;
  /// The build would wait for it, so those processes may take the slots of other jobs instead.
  bool is_critical = false;
  /// It was killed before, so it runs one process at a time.
  bool is_serial = false;
  bool may_be_ended = false;
  bool has_slot = true;

  // The table of processes keeps these up to date.
  bool is_ending = false;
  /// Why it was ended, if running it again cannot help.
  std::optional<Reason> hopeless{};
  bool is_paged = false;
  /// It is a build tool or a shell around other jobs, so it needs no room to grow.
  bool only_starts_jobs = false;
  /// The least that files in memory have held since it started.
  Bytes least_in_files = kUnlimited;
  Bytes size = 0;
  Bytes parked = 0;
  /// How many of its large processes run, and how many are held.
  int running_workers = 0;
  int held_workers = 0;
  Bytes peak = 0;
  Bytes largest_process = 0;
  /// Whether another large process has run at the same time as its largest, or other jobs' files took memory.
  bool had_company = false;
  /// How many processes of each program it has started.
  std::map<std::string, int, std::less<>> programs{};
};

using RunningJobs = std::map<JobId, RunningJob>;

/// Where the build's processes stand, as of the last decision.
struct Load {
  Bytes resident = 0;
  /// The most that those that run or cannot be parked are expected to hold soon.
  Bytes planned = 0;
  /// How many large processes are held for memory, and how many are parked.
  int held = 0;
  int parked_processes = 0;
  /// How many processes of widened jobs could use an idle slot.
  int extra_processes = 0;
  bool is_braking = false;
  bool is_paging = false;
  /// Whether any process is held, for whatever reason.
  bool holds_any = false;
  /// Why one more compile would only be held, if that is so.
  std::optional<Reason> backlog{};
  /// Whether memory has been short, or was expected to be, at any time in this build.
  bool was_short = false;
  /// Whether other programs have taken much memory since the build began, and it may still wait for them.
  bool expects_memory_back = false;
};

}  // namespace memninja
