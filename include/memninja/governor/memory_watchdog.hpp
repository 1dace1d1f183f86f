#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "memninja/base/ids.hpp"
#include "memninja/base/units.hpp"

namespace memninja {

/// A slow disk or a reader of stdout can hold up the supervisor for any time. While it is overdue, this thread looks at
/// memory in its place, and stops the jobs once they have taken a quarter of the room. The supervisor continues them.
class MemoryWatchdog {
 public:
  /// The supervisor's last look, and when its next is due on the monotonic clock.
  struct Handover {
    Bytes free = 0;
    Bytes room = kUnlimited;
    Seconds due = 0;
  };

  void watch(JobId job, int process_group);
  void forget(JobId job);
  void forget_all();

  void hand_over(const Handover& handover);
  /// Whether it has stopped the jobs since this was last asked.
  bool take_alarm();

 private:
  void run(const std::stop_token& stop);
  [[nodiscard]] bool is_needed() const;

  std::mutex mutex_;
  std::condition_variable_any dismissal_;
  std::map<JobId, int> groups_;
  Handover handover_;
  bool alarm_ = false;
  std::jthread thread_;
};

}  // namespace memninja
