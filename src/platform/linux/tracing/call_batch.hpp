// Makes a standing thread run some system calls. Its registers and signals are saved once for all of them.

#pragma once

#include <future>
#include <vector>

#include "registers.hpp"
#include "stop.hpp"

namespace memninja {

/// Apart from `results`, its methods are for the tracer's thread.
class CallBatch {
 public:
  /// `instruction` is the address of a system call instruction in the thread's process.
  CallBatch(pid_t thread, std::uint64_t instruction, std::vector<SystemCall> calls)
      : thread_(thread), instruction_(instruction), calls_(std::move(calls)) {}

  /// The kernel's results, up to the first that is an error. The promise is broken if the thread ends.
  std::future<std::vector<long>> results() { return promise_.get_future(); }

  /// Returns false if the thread is gone.
  bool begin();
  /// Returns true when all is done. The thread then stands again as it did before.
  bool take(Stop stop);

 private:
  void start_next_call();
  bool take_result();

  pid_t thread_;
  std::uint64_t instruction_;
  std::vector<SystemCall> calls_;
  std::vector<long> results_;
  std::promise<std::vector<long>> promise_;
  Registers saved_;
  std::uint64_t saved_mask_ = 0;
  /// It first enters its own call, which is cancelled; see `Registers::may_hide_restart`.
  bool is_in_own_call_ = false;
  bool has_entered_ = false;
};

}  // namespace memninja
