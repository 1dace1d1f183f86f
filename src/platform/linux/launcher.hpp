// Starts a job's shell with vfork.

#pragma once

#include <csignal>
#include <span>
#include <string>
#include <system_error>

namespace memninja {

struct Launch {
  const std::string& command;
  /// Where its output goes; -1 for a console job, which keeps memninja's streams and process group.
  int output;
  /// The child writes its id here, negated if it leads a group, before it runs anything.
  int* guarded_place;
  /// The signals that memninja catches.
  std::span<const int> caught_signals;
  /// The mask that memninja was started with.
  const sigset_t& signal_mask;
};

struct Launched {
  int process = 0;
  std::error_code error{};
};

/// Starts `/bin/sh -c COMMAND` with a raised `oom_score_adj`, so that the kernel would pick it before other programs.
Launched launch_shell(const Launch& launch);

}  // namespace memninja
