// Lets a test make one chosen operation of the tracing code fail: a read, a write or a remote call.

#pragma once

#include <atomic>

namespace memninja {

class Faults {
 public:
  /// Operations are numbered from 1, starting now.
  static void fail_operation(long number) { countdown_ = number; }
  /// Whether the chosen operation is still to come.
  static bool is_pending() { return countdown_ > 0; }
  /// Counts one operation, and returns whether it is to fail.
  static bool is_due() { return is_pending() && --countdown_ == 0; }

 private:
  static inline std::atomic<long> countdown_ = 0;
};

}  // namespace memninja
