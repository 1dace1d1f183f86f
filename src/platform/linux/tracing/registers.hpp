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
/// The AUDIT_ARCH number of the calls that this program knows.
std::uint32_t native_call_architecture();

// All the rest is for the tracer's thread, and `thread` must be stopped.
class Registers {
 public:
  /// Nothing if the thread is gone, or runs a 32-bit program.
  static std::optional<Registers> of(pid_t thread);
  [[nodiscard]] bool give_to(pid_t thread) const;

  [[nodiscard]] std::uint64_t instruction() const;
  void jump_to(std::uint64_t address);
  [[nodiscard]] std::uint64_t stack() const;
  [[nodiscard]] std::uint64_t thread_pointer(pid_t thread) const;
  [[nodiscard]] long result() const;
  void set_result(long result);

  /// The registers with which the system call instruction at `address` makes `call`.
  [[nodiscard]] Registers for_call(std::uint64_t address, const SystemCall& call) const;
  /// The same for the instruction by which the thread has just made a call.
  [[nodiscard]] Registers for_next_call(const SystemCall& call) const {
    return for_call(instruction() - system_call_instruction().size(), call);
  }
  /// The call from which the thread is returning, if any. Not every processor keeps its `first_argument`, so pass that
  /// if it is known.
  [[nodiscard]] std::optional<SystemCall> last_call(pid_t thread, std::optional<std::uint64_t> first_argument) const;

  /// Whether the kernel may be about to restart a call in a way that these registers do not show. A remote call would
  /// make it forget that. Let the thread enter its own call then, and pass the registers from there to `take_restart`.
  [[nodiscard]] bool may_hide_restart(pid_t thread) const;
  void take_restart(const Registers& at_entry);

 private:
  user_regs_struct general_{};
  /// The set of vector registers that a system call would clear, if there is one.
  long vector_set_ = 0;
  std::string vectors_;
};

/// Makes the call that the thread is entering do nothing. Returns false if the thread is gone.
bool cancel_call(pid_t thread);

}  // namespace memninja
