// Collects the waits and runs of each job, and writes the job to the record when it is over.

#pragma once

#include <map>

#include "memninja/governor/governor.hpp"
#include "memninja/profile/profiler.hpp"
#include "memninja/record/record_file.hpp"

namespace memninja {

class Recorder {
 public:
  /// `header.started` is also the time by the governor's clock.
  Recorder(const std::vector<std::string>& paths, const RecordHeader& header)
      : began_(header.started), writer_(paths, header), live_(paths) {}

  void note(const Governor::News& news);
  /// Records what `process` holds, and the processes from there up to `memninja-run`.
  void note_callers(ProcessId process);
  [[nodiscard]] LiveFile& live() { return live_; }
  void end_run(JobId id, const JobMeasurement& measurement, Outcome outcome, Seconds now);
  /// Returns what is known of a job that will not run again, to be completed and passed to `write`.
  RecordedJob close(JobId id, const ProfiledCommand& profiled, const JobSpec& spec);
  void write(const RecordedJob& job) { writer_.add(job); }
  /// The jobs that have started or waited and are not closed.
  [[nodiscard]] std::vector<JobId> open_jobs() const;

 private:
  Seconds began_;
  RecordWriter writer_;
  LiveFile live_;
  Seconds callers_due_ = 0;
  Bytes held_by_callers_ = 0;
  std::map<JobId, RecordedJob> open_;
};

}  // namespace memninja
