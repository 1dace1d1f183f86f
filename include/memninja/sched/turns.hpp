// Gives held processes short turns, since those that run may be waiting for one of them, say for a lock.

#pragma once

#include "memninja/sched/process_table.hpp"

namespace memninja {

class Turns {
 public:
  /// Returns whose turn it is, if anyone's. While the build `is_excused`, it does not count as standing still.
  ProcessId update(ProcessTable& table, Seconds now, bool is_excused, const Policy& policy);
  /// When this build's processes last all stood still.
  [[nodiscard]] Seconds last_standstill() const { return last_standstill_; }

 private:
  ProcessId turn_;
  Seconds turn_left_ = 0;
  Seconds updated_at_ = 0;
  Seconds excused_until_ = 0;
  Seconds last_standstill_ = 0;
};

}  // namespace memninja
