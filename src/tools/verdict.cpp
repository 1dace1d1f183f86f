// The gain from more memory comes from playing the build twice in the simulator.

#include "memninja/tools/verdict.hpp"

#include "memninja/base/format.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/sim/what_if.hpp"

namespace memninja {

namespace {

/// Less than this share of the time is no gain worth naming.
constexpr double kSmallestGain = 0.05;

std::string other_cause(const BuildRecord& record) {
  Seconds chain = 0;
  const RecordedJob* longest = nullptr;
  for (const std::uint32_t id : record.critical_path()) {
    const RecordedJob& job = record.jobs[id];
    chain += job.curve.duration;
    if (longest == nullptr || job.curve.duration > longest->curve.duration) longest = &job;
  }
  Seconds work = 0;
  for (const RecordedJob& job : record.jobs) work += job.curve.duration;
  if (longest == nullptr) return "No job ran.";
  if (work / record.header.slots > chain)
    return text("The number of jobs at once held this build back: {} of work in {}.", format_duration(work),
                counted(record.header.slots, "slot"));
  return text("Its longest chain of jobs held this build back: {}, of which {} took {}.", format_duration(chain),
              file_name(longest->output), format_duration(longest->curve.duration));
}

}  // namespace

std::string verdict_on(const BuildRecord& record) {
  const MemorySample peak = record.peak();
  for (const RecordedJob* job : record.by_peak()) {
    if (!job->succeeded())
      return text("This build did not finish: {} ended as \"{}\" after it reached {}.", file_name(job->output),
                  name_of(job->runs.back().outcome), format_bytes(job->peak()));
  }
  const bool was_short = peak.used > peak.budget / 2 ||
                         std::ranges::any_of(record.jobs, [](const RecordedJob& job) { return !job.waits.empty(); });
  if (was_short) {
    const WhatIf what_if(record);
    const Bytes memory = peak.budget + record.held_by_callers;
    const std::optional<Seconds> as_it_was = what_if.time(memory, record.header.slots, true);
    const std::optional<Seconds> doubled = what_if.time(2 * memory, record.header.slots, true);
    if (!as_it_was)
      return text("Memory held this build back: {} does not fit in it even alone. It needs {} to run at full speed.",
                  file_name(record.by_peak().front()->output), format_bytes(what_if.least_memory()));
    const double gain = 1 - doubled.value_or(*as_it_was) / std::max(*as_it_was, 1e-9);
    if (gain >= kSmallestGain)
      return text(
          "Memory held this build back. Twice the memory would save about {:.0f}% of its time, or {}, given a core for "
          "each of its {}.",
          100 * gain, format_duration(gain * record.duration()), counted(record.header.slots, "slot"));
  }
  return other_cause(record) + " Twice the memory would gain nothing worth having.";
}

}  // namespace memninja
