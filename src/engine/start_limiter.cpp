// The limits on starting jobs that have nothing to do with memory.

#include "memninja/engine/start_limiter.hpp"

#include <algorithm>

#include "memninja/base/error.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

namespace {
constexpr Seconds kSpawnRetryInterval = 0.25;
constexpr int kMostIdleSpawnFailures = 20;
}  // namespace

int StartLimiter::allow(int wanted, int active, Seconds now) {
  if (now < resume_at_) return 0;
  wanted = std::clamp(most_active_ - active, 0, wanted);
  if (max_load_ > 0 && wanted > 0) {
    const double room = std::clamp<double>(max_load_ - load_average(), active == 0 ? 1 : 0, wanted);
    wanted = static_cast<int>(room);
  }
  return jobserver_ != nullptr && wanted > 0 ? jobserver_->hold_for(active + wanted) - active : wanted;
}

void StartLimiter::settle(int active) {
  if (jobserver_ != nullptr) jobserver_->hold_for(active);
}

// Jobs that started before the limit came down may still fail, so only a failure after it has reached 1 is final.
bool StartLimiter::run_fewer_than(int active) {
  if (active == 1 && most_active_ == 1 && ++lone_failures_ > 1) return false;
  most_active_ = std::clamp(active - 1, 1, most_active_);
  return true;
}

void StartLimiter::spawn_failed(std::error_code error, std::string_view job_name, int active, Seconds now) {
  const bool may_pass = error == std::errc::resource_unavailable_try_again || error == std::errc::not_enough_memory ||
                        error == std::errc::too_many_files_open || error == std::errc::too_many_files_open_in_system;
  if (!may_pass || (active == 0 && ++failures_ > kMostIdleSpawnFailures))
    fatal("cannot start a command: {} (for {})", error.message(), job_name);
  resume_at_ = now + kSpawnRetryInterval;
}

}  // namespace memninja
