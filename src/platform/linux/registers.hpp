// The registers of a stopped thread. All that differs between processors is behind this header.

#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace memninja {

struct SystemCall {
  long number = 0;
  std::array<std::uint64_t, 6> arguments{};
};

/// The instruction that makes a system call; empty on a processor that memninja does not know.
std::string_view system_call_instruction();

// All the rest is for the thread that traces `thread`, which must be stopped.
class Registers {
 public:
  /// Nothing if the thread is gone, or runs a 32-bit program.
  static std::optional<Registers> of(pid_t thread);
  bool give_to(pid_t thread);

  [[nodiscard]] std::uint64_t instruction() const;
  void jump_to(std::uint64_t address);
  [[nodiscard]] long result() const;
  void set_result(long result);
  /// The registers with which the system call instruction at `address` makes `call`.
  [[nodiscard]] Registers for_call(std::uint64_t address, const SystemCall& call) const;

 private:
  user_regs_struct general_{};
  /// The set of vector registers that a system call would clear, if there is one.
  long vector_set_ = 0;
  std::string vectors_;
};

/// A few system calls fail with EINTR after any stop. This has the kernel restart them, where that is possible.
void hide_interruption(pid_t thread);
/// Makes the call that the thread is entering do nothing.
void cancel_call(pid_t thread);

}  // namespace memninja
