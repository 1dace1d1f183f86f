#pragma once

namespace memninja {

/// How a command ended.
struct ExitStatus {
  /// The exit code, or 128 plus the number of the signal that ended it.
  int code = 0;
  bool by_signal = false;

  [[nodiscard]] bool succeeded() const { return code == 0; }
  /// By any signal, itself or as the last program that its shell ran.
  [[nodiscard]] bool was_signalled() const { return code > 128 && code <= 128 + 64; }
  /// By SIGKILL, itself or as the last program that its shell ran.
  [[nodiscard]] bool was_killed() const { return code == 128 + 9; }
  /// Likewise by SIGTERM.
  [[nodiscard]] bool was_terminated() const { return code == 128 + 15; }
  /// In one of the ways that ninja takes for Ctrl-C.
  [[nodiscard]] bool was_interrupted() const {
    return code == 128 + 2 || (by_signal && (was_terminated() || code == 128 + 1));
  }
};

}  // namespace memninja
