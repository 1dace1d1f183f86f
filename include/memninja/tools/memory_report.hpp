// The parts of `-t memory` besides its list of jobs.

#pragma once

#include <map>

#include "memninja/tools/report_subject.hpp"

namespace memninja {

/// Whether `name` is the job's output or source, or the end of either.
bool is_job_for(const RecordedJob& job, std::string_view name, const std::string& directory);
/// Its curve, its stages, and what to try.
void print_job_details(const RecordedJob& job);

/// The peaks of an earlier `-t memory --json`.
class Baseline {
 public:
  /// Throws if the file is anything else.
  Baseline(Disk& disk, const std::string& path, std::string directory);

  [[nodiscard]] std::optional<Bytes> peak_of(const RecordedJob& job) const;
  /// Such as `+25%`, or `new`.
  [[nodiscard]] std::string change_of(const RecordedJob& job) const;
  [[nodiscard]] bool has_grown(const RecordedJob& job, double allowed_share) const;

 private:
  std::string directory_;
  std::map<std::string, Bytes> peaks_;
};

/// Reads `25%` as 0.25.
double parse_growth(std::string_view words);

}  // namespace memninja
