// The limits on starting jobs that have nothing to do with memory.

#pragma once

#include <system_error>

#include "memninja/base/units.hpp"
#include "memninja/platform/jobserver.hpp"

namespace memninja {

/// The limits on starting jobs that have nothing to do with memory or `-j`: the load, make's jobserver, and a system
/// that has no room for another process.
class StartLimiter {
 public:
  StartLimiter(double max_load, Jobserver* jobserver) : max_load_(max_load), jobserver_(jobserver) {}

  [[nodiscard]] bool has_limits() const { return max_load_ > 0 || jobserver_ != nullptr; }
  /// How many of `wanted` more jobs may start beside `active` ones.
  int allow(int wanted, int active, Seconds now);
  /// Gives back the tokens that `active` jobs do not need.
  void settle(int active);

  void spawn_succeeded() { failures_ = 0; }
  /// Waits for a job to end or for a little time. Throws if that cannot help, or has not for a while.
  void spawn_failed(std::error_code error, std::string_view job_name, int active, Seconds now);
  /// A job could not start a process while `active` ran. Returns false if it had the build to itself already.
  bool run_fewer_than(int active);
  void job_ended() { resume_at_ = 0; }

 private:
  double max_load_;
  Jobserver* jobserver_;
  Seconds resume_at_ = 0;
  int failures_ = 0;
  int lone_failures_ = 0;
  int most_active_ = INT32_MAX;
};

}  // namespace memninja
