// Turns the samples of one job's processes into its curve and its stages.

#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "memninja/sched/inputs.hpp"

namespace memninja {

/// One process at one moment.
struct MeteredProcess {
  ProcessUsage usage{};
  std::string_view architecture{};
  bool is_held = false;
  /// It compiles, rather than preprocessing or looking into a compiler cache.
  bool is_back_end = false;
  /// How long it has been held since the last sample. The brake's holds begin just before a sample and end just after.
  Seconds held_for = 0;
};

/// What one run of a job took.
struct JobMeasurement {
  Observation observation{};
  /// What it had in memory, by the clock. It is empty unless that differs from its curve.
  Curve resident{};
  /// The program that held the most at the peak.
  std::string heaviest{};
  bool had_back_end = false;
  /// When none of its large processes could run, and when any was parked.
  std::vector<Interval> holds{};
  std::vector<Interval> parks{};
  /// Those of its last sample that showed any memory, or that came before the scheduler ended it.
  std::vector<ProcessId> last_processes{};
  /// The directories of the builds that it has run.
  std::set<std::string> nested_builds{};
  /// The scheduler ended it, or its parked memory was lost.
  bool was_ended = false;
  /// The kernel has killed something for memory since the job started.
  bool saw_kernel_kill = false;
  /// Why a process that did not fit could not run from disk.
  std::string obstacle_to_paging{};
};

class JobMeter {
 public:
  /// A process is a stage of its own from `smallest_stage` on.
  JobMeter(Seconds now, Bytes smallest_stage) : started_(now), sampled_at_(now), smallest_stage_(smallest_stage) {}

  /// From now on its size counts only one of its back ends, as it would have had without memninja.
  void note_widening() { is_widened_ = true; }
  void add(Seconds now, std::span<const MeteredProcess> processes);
  void note_nested_build(std::string directory) { result_.nested_builds.insert(std::move(directory)); }
  /// From now on its processes go one by one, and the one that owns temporary files need not be the last.
  void note_ending() { is_ending_ = true; }
  /// `is_held` says whether any of its processes still is.
  JobMeasurement finish(Seconds now, bool is_held);

 private:
  struct OpenStage {
    std::size_t index = 0;
    Seconds age = 0;
    CurveRecorder recorder{};
    bool is_seen = true;
  };

  void advance(Seconds now, Seconds held_for);
  void follow_stages(std::span<const MeteredProcess> processes, Seconds elapsed);
  void open_stage(const MeteredProcess& process, Seconds age, bool follows_all);
  void close_stage(const OpenStage& stage, Seconds since_last_sample);

  JobMeasurement result_;
  CurveRecorder recorder_;
  CurveRecorder resident_recorder_;
  Seconds started_;
  Seconds sampled_at_;
  /// How long the job has run, not counting its holds.
  Seconds age_ = 0;
  Bytes smallest_stage_;
  bool is_widened_ = false;
  bool is_ending_ = false;
  bool is_held_ = false;
  bool is_parked_ = false;
  bool was_ever_held_ = false;
  bool was_paged_ = false;
  std::map<ProcessId, OpenStage> open_stages_;
  /// The job's age at the end of each stage.
  std::vector<Seconds> stage_ends_;
  /// The stages that have ended and that no other has followed yet.
  std::vector<std::uint32_t> loose_ends_;
  bool has_too_many_stages_ = false;
};

}  // namespace memninja
