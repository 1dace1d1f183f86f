// A small file beside the record, which says what a build is doing right now.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "memninja/governor/governor.hpp"

namespace memninja {

struct LiveJob {
  std::string name;
  Seconds age = 0;
  Bytes size = 0;
  std::string state{};
};

/// The governor's running jobs, the oldest first. Those for which `name_of` gives no name are left out.
std::vector<LiveJob> live_jobs(Governor& governor, const std::function<std::string(JobId)>& name_of);

/// Trouble with it never fails a build.
class LiveFile {
 public:
  explicit LiveFile(const std::vector<std::string>& record_paths);
  LiveFile(const LiveFile&) = delete;
  LiveFile& operator=(const LiveFile&) = delete;
  ~LiveFile();

  /// Calls `jobs` and writes the file, if that is due.
  void update(const std::function<std::vector<LiveJob>()>& jobs);

  /// The jobs of the build that writes that record; none if it does not run.
  static std::vector<LiveJob> read(const std::string& record_path);

 private:
  std::vector<std::string> paths_;
  Seconds due_;
  bool was_written_ = false;
};

}  // namespace memninja
