// What the two halves of the scheduler both know of a job that has started.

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
  /// It was killed before, so it runs one process at a time.
  bool is_serial = false;
  bool may_be_ended = false;
  bool has_slot = true;

  // The line of processes keeps these up to date.
  bool is_ending = false;
  /// Why it was ended, if running it again cannot help.
  std::optional<Reason> hopeless{};
  bool is_paged = false;
  Bytes size = 0;
  Bytes parked = 0;
  /// How many of its large processes run, and how many are held.
  int running_workers = 0;
  int held_workers = 0;
  Bytes peak = 0;
  Bytes largest_process = 0;
  /// Whether another large process has run at the same time as its largest.
  bool had_company = false;
  /// How many processes of each program it has started.
  std::map<std::string, int, std::less<>> programs{};
};

using RunningJobs = std::map<JobId, RunningJob>;

}  // namespace memninja
