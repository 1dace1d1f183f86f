#pragma once

#include <string>
#include <string_view>

#include "memninja/platform/journal.hpp"

namespace memninja {

/// A small second process that outlives a killed memninja just long enough to end its jobs and remove their partial
/// outputs. It sleeps on a pipe, and reads the jobs from shared memory, so a job costs it nothing.
class Guardian {
 public:
  /// The name under which memninja runs itself as the guardian.
  static constexpr std::string_view kName = "mn-guardian";

  /// If no process can be started, the build goes on unguarded.
  explicit Guardian(const Journal& journal);
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  ~Guardian();

  /// A free place in which to write a process id, or a negated process group id. Writing 0 frees it. Never null.
  volatile int* free_place();

  /// The guardian's `main`.
  static int keep_watch(const std::string& journal_path);

 private:
  Descriptor pipe_;
  int* table_ = nullptr;
  int process_ = 0;
  int nowhere_ = 0;
};

}  // namespace memninja
