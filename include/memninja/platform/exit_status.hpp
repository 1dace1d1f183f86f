// How a command ended, without the system's own way of encoding that.

#pragma once

namespace memninja {

struct ExitStatus {
  /// What a shell would report.
  int code = 0;
  /// The system ended the command's own process, rather than a program that its shell ran.
  bool was_forced = false;

  /// Of a program that the system killed, that Ctrl-C ended, and whose output was closed.
  static ExitStatus killed();
  static ExitStatus interrupted();
  static ExitStatus output_closed();

  [[nodiscard]] bool succeeded() const { return code == 0; }
  /// It crashed or was ended from outside, so it had no chance to clean up.
  [[nodiscard]] bool was_cut_short() const;
  /// It was ended in the way that the kernel uses when memory runs out.
  [[nodiscard]] bool was_killed() const { return code == killed().code; }
  /// It was asked to end, which is what earlyoom does first.
  [[nodiscard]] bool was_terminated() const;
  /// It ended in one of the ways that ninja takes for Ctrl-C.
  [[nodiscard]] bool was_interrupted() const;
};

}  // namespace memninja
