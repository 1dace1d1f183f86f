// Lets one process run with a part of its memory in a file.
//
// A thread of ours traces the process, its threads and its forks for as long as they run that program. It sees each of
// their system calls. If the thread ends, the kernel kills them.

#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>

#include "memninja/platform/process_control.hpp"

namespace memninja {

/// Any thread may call its methods, and none of them waits.
class Pager {
 public:
  virtual ~Pager() = default;

  /// Nothing unless `process` is one of its processes.
  [[nodiscard]] virtual std::optional<ProcessControl::Paging> state(pid_t process) = 0;
  /// Whether it has nothing more to do or to tell.
  [[nodiscard]] virtual bool is_over() = 0;

  // Both return false unless `process` is one of its processes.
  virtual bool page_out(pid_t process, Bytes amount) = 0;
  virtual bool hold(pid_t process, bool on) = 0;
};

/// Starts by moving `amount` out. Throws if no thread can be started.
std::unique_ptr<Pager> make_pager(pid_t process, Bytes amount);

}  // namespace memninja
