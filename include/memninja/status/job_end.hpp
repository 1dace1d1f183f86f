// The end of a run, for both programs: what its outcome is, what is learned from it, and whether the job runs again.

#pragma once

#include "memninja/record/recorder.hpp"
#include "memninja/status/memory_messages.hpp"
#include "memninja/toolchain/failure_cause.hpp"

namespace memninja {

/// Whether running a command again can do nothing twice. `output` is that of its edge, and `wrote_output` says whether
/// its compiler has written anything in this run.
bool may_repeat(const JobSpec& spec, const CommandInfo& command, std::string_view output, bool wrote_output);

struct EndedRun {
  JobId job;
  const ProfiledCommand& profiled;
  const JobMeasurement& measurement;
  /// Nothing if it reported success.
  std::optional<FailureCause> failure{};
  bool may_repeat = false;
  /// Another program started it, and only that could run it again.
  bool is_found = false;
  bool is_worth_a_profile = true;

  [[nodiscard]] Outcome outcome() const;
};

struct Conclusion {
  Outcome outcome;
  bool runs_again = false;
  /// Why it runs again, or what would help if it lacked memory and does not.
  std::string message{};
};

/// Call it after `Governor::finish`.
Conclusion conclude_run(const EndedRun& run, Governor& governor, Profiler& profiler, Recorder& recorder,
                        MemorySummary& summary);

}  // namespace memninja
