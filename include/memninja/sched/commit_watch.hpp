// What follows for the budget where parking means the system's page file, as on Windows.

#pragma once

#include "memninja/sched/budget.hpp"

namespace memninja {

/// Where there is no limit on commit, it changes nothing.
class CommitWatch {
 public:
  /// Both figures must be of the same moment.
  void observe(const MemoryReading& reading, const Holdings& holdings, Seconds now, const Policy& policy);

  /// Whether so little can still be committed that parking, which frees none of it, would be a risk.
  [[nodiscard]] bool is_commit_short() const { return is_commit_short_; }

  /// Windows counts parked pages as used until it has written them, which it does only when it needs the room. This
  /// counts them as the build's own RAM, up to the room that there was before the parking began.
  [[nodiscard]] Holdings with_unwritten_pages(const MemoryReading& reading, Holdings holdings) const;

 private:
  bool is_commit_short_ = false;
  Bytes room_before_parking_ = 0;
  Seconds last_parked_ = -1e9;
};

}  // namespace memninja
