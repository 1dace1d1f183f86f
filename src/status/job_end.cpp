// The end of a run.

#include "memninja/status/job_end.hpp"

#include "memninja/platform/system.hpp"

namespace memninja {

bool may_repeat(const JobSpec& spec, const CommandInfo& command, std::string_view output, bool wrote_output) {
  if (spec.is_plain) return true;
  if (spec.job_class != JobClass::kCompiler || command.has_other_effects) return false;
  // Later steps run only after the compiler has succeeded, and it cannot have if it wrote nothing. Such a step may take
  // any other file away, but it has to leave the edge's own output.
  return command.output == output && !wrote_output;
}

Outcome EndedRun::outcome() const {
  // Even with status 0, since a command may catch the request to end and leave half an output.
  if (measurement.was_ended) return is_found ? Outcome::kKilled : Outcome::kEnded;
  if (!failure) return profiled.command.cached && !measurement.had_back_end ? Outcome::kCached : Outcome::kSucceeded;
  switch (*failure) {
    case FailureCause::kKilled: return Outcome::kKilled;
    case FailureCause::kOwnFault: return Outcome::kFailed;
    case FailureCause::kNoProcess: return may_repeat ? Outcome::kNotStarted : Outcome::kFailed;
    default: return Outcome::kRefused;
  }
}

Conclusion conclude_run(const EndedRun& run, Governor& governor, Profiler& profiler, Recorder& recorder,
                        MemorySummary& summary) {
  const Outcome outcome = run.outcome();
  if (run.is_worth_a_profile) profiler.learn(run.profiled, run.measurement.observation, outcome);
  recorder.end_run(run.job, run.measurement, outcome, governor.now());
  if (!is_for_lack_of_memory(outcome)) {
    governor.end(run.job, outcome);
    return {outcome, outcome == Outcome::kNotStarted};
  }

  const bool hit_ulimit = outcome == Outcome::kRefused && (run.profiled.command.sets_ulimit || address_space_limit());
  const std::optional<Decision> verdict =
      governor.end(run.job, run.may_repeat && !hit_ulimit ? outcome : Outcome::kFailed);
  if (verdict && verdict->action == Action::kRetry) {
    summary.count_retry();
    return {outcome, true,
            describe_retry(*verdict, outcome, run.profiled.name(), run.failure == FailureCause::kUnclear)};
  }
  summary.count_failure();
  const Budget budget = governor.status().budget;
  const MemoryFailure failure{run.profiled, run.measurement, budget};
  return {outcome, false,
          hit_ulimit     ? failure.under_ulimit()
          : verdict      ? failure.after_giving_up(*verdict)
          : run.is_found ? failure.in_another_build()
                         : failure.without_retry(outcome)};
}

}  // namespace memninja
