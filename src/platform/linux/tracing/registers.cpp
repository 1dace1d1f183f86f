// `Registers` for x86-64 and aarch64.

#include "registers.hpp"

#include <elf.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <tuple>

#include "../proc_files.hpp"
#include "stop.hpp"

namespace memninja {

namespace {

/// Returns whether all of it was copied.
bool transfer_set(int direction, pid_t thread, long set, const void* data, std::size_t size) {
  iovec place{const_cast<void*>(data), size};
  return request(direction, thread, set, address_of(&place)) && place.iov_len == size;
}

/// Returns false if they exist and cannot be read.
bool read_vectors(pid_t thread, long& set, std::string& bytes);

[[maybe_unused]] bool is_call_instruction_at(pid_t thread, std::uint64_t address) {
  const std::string_view wanted = system_call_instruction();
  // A word that reached into the next page might be unreadable.
  const std::uint64_t before = address % page_size() < sizeof before ? 0 : sizeof before - wanted.size();
  const std::uint64_t word = peek(thread, address - before).value_or(0) >> (8 * before);
  return std::memcmp(&word, wanted.data(), wanted.size()) == 0;
}

}  // namespace

std::optional<Registers> Registers::of(pid_t thread) {
  Registers all;
  const bool was_read = transfer_set(PTRACE_GETREGSET, thread, NT_PRSTATUS, &all.general_, sizeof all.general_) &&
                        read_vectors(thread, all.vector_set_, all.vectors_);
  return was_read ? std::optional(std::move(all)) : std::nullopt;
}

bool Registers::give_to(pid_t thread) const {
  return transfer_set(PTRACE_SETREGSET, thread, NT_PRSTATUS, &general_, sizeof general_) &&
         (vectors_.empty() || transfer_set(PTRACE_SETREGSET, thread, vector_set_, vectors_.data(), vectors_.size()));
}

// Both versions of `cancel_call` put getpid in the call's place. A seccomp filter might kill the process for a number
// that is no call.
#if defined(__x86_64__)

namespace {
bool read_vectors(pid_t /*thread*/, long& /*set*/, std::string& /*bytes*/) { return true; }
}  // namespace

std::string_view system_call_instruction() { return "\x0F\x05"; }
std::uint32_t native_call_architecture() { return AUDIT_ARCH_X86_64; }
std::uint64_t Registers::instruction() const { return general_.rip; }
void Registers::jump_to(std::uint64_t address) { general_.rip = address; }
std::uint64_t Registers::stack() const { return general_.rsp; }
std::uint64_t Registers::thread_pointer(pid_t /*thread*/) const { return general_.fs_base; }
long Registers::result() const { return static_cast<long>(general_.rax); }
void Registers::set_result(long result) { general_.rax = result; }
bool Registers::may_hide_restart(pid_t /*thread*/) const { return false; }
void Registers::take_restart(const Registers& /*at_entry*/) {}

Registers Registers::for_call(std::uint64_t address, const SystemCall& call) const {
  Registers changed = *this;
  user_regs_struct& general = changed.general_;
  general.rip = address;
  // This keeps the kernel from restarting the interrupted call now.
  general.orig_rax = ~0ULL;
  general.rax = call.number;
  std::tie(general.rdi, general.rsi, general.rdx, general.r10, general.r8, general.r9) = std::tuple_cat(call.arguments);
  return changed;
}

std::optional<SystemCall> Registers::last_call(pid_t thread, std::optional<std::uint64_t> /*first_argument*/) const {
  const auto number = static_cast<long>(general_.orig_rax);
  if (number < 0 || !is_call_instruction_at(thread, instruction() - system_call_instruction().size()))
    return std::nullopt;
  return SystemCall{number, {general_.rdi, general_.rsi, general_.rdx, general_.r10, general_.r8, general_.r9}};
}

bool cancel_call(pid_t thread) { return request(PTRACE_POKEUSER, thread, offsetof(user, regs.orig_rax), SYS_getpid); }

#elif defined(__aarch64__)

namespace {

// A system call clears the part of SVE's registers beyond 128 bits, and leaves SME's streaming mode; see the kernel's
// Documentation/arch/arm64/sve.rst and sme.rst. Of the two sets, at most one holds such state.
bool read_vectors(pid_t thread, long& set, std::string& bytes) {
  constexpr long kSve = 0x405;
  constexpr long kStreamingSve = 0x40B;
  constexpr std::uint16_t kHasWholeVectors = 1;
  struct {
    std::uint32_t size, largest_size;
    std::uint16_t length, largest_length, flags, reserved;
  } header{};
  for (const long each : {kSve, kStreamingSve}) {
    if (!transfer_set(PTRACE_GETREGSET, thread, each, &header, sizeof header) || (header.flags & kHasWholeVectors) == 0)
      continue;
    set = each;
    bytes.resize(header.size);
    return transfer_set(PTRACE_GETREGSET, thread, set, bytes.data(), bytes.size());
  }
  return true;
}

bool set_call_number(pid_t thread, int number) {
  return transfer_set(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &number, sizeof number);
}

}  // namespace

std::string_view system_call_instruction() { return {"\x01\x00\x00\xD4", 4}; }
std::uint32_t native_call_architecture() { return AUDIT_ARCH_AARCH64; }
std::uint64_t Registers::instruction() const { return general_.pc; }
std::uint64_t Registers::stack() const { return general_.sp; }
long Registers::result() const { return static_cast<long>(general_.regs[0]); }
void Registers::set_result(long result) { general_.regs[0] = result; }

std::uint64_t Registers::thread_pointer(pid_t thread) const {
  std::uint64_t pointer = 0;
  transfer_set(PTRACE_GETREGSET, thread, NT_ARM_TLS, &pointer, sizeof pointer);
  return pointer;
}

void Registers::jump_to(std::uint64_t address) {
  // Just after an indirect branch, only a marked instruction may come next.
  constexpr std::uint64_t kBranchType = 3 << 10;
  general_.pc = address;
  general_.pstate &= ~kBranchType;
}

Registers Registers::for_call(std::uint64_t address, const SystemCall& call) const {
  Registers changed;
  changed.general_ = general_;
  changed.jump_to(address);
  changed.general_.regs[8] = call.number;
  std::ranges::copy(call.arguments, changed.general_.regs);
  return changed;
}

// The result has overwritten the first argument. Some kernels still show that in /proc once the thread has been given
// its call's number again. Others show the result.
std::optional<SystemCall> Registers::last_call(pid_t thread, std::optional<std::uint64_t> first_argument) const {
  if (!is_call_instruction_at(thread, instruction() - system_call_instruction().size())) return std::nullopt;
  SystemCall call{static_cast<int>(general_.regs[8])};
  std::copy_n(general_.regs, call.arguments.size(), call.arguments.begin());
  if (!first_argument && set_call_number(thread, static_cast<int>(call.number))) {
    const std::optional<ShownCall> shown = read_call(thread);
    if (set_call_number(thread, -1) && shown && shown->first_argument != call.arguments[0])
      first_argument = shown->first_argument;
  }
  call.arguments[0] = first_argument.value_or(0);
  return first_argument ? std::optional(call) : std::nullopt;
}

// The kernel moves back to the instruction before the stop, but puts restart_syscall in the call's place only after it.
bool Registers::may_hide_restart(pid_t thread) const { return is_call_instruction_at(thread, instruction()); }
void Registers::take_restart(const Registers& at_entry) { general_.regs[8] = at_entry.general_.regs[8]; }

bool cancel_call(pid_t thread) { return set_call_number(thread, SYS_getpid); }

#else

namespace {
bool read_vectors(pid_t /*thread*/, long& /*set*/, std::string& /*bytes*/) { return false; }
}  // namespace

// Nothing is traced here, so only the first of these is ever called.
std::string_view system_call_instruction() { return {}; }
std::uint32_t native_call_architecture() { return 0; }
std::uint64_t Registers::instruction() const { return 0; }
void Registers::jump_to(std::uint64_t /*address*/) {}
std::uint64_t Registers::stack() const { return 0; }
std::uint64_t Registers::thread_pointer(pid_t /*thread*/) const { return 0; }
long Registers::result() const { return -ENOSYS; }
void Registers::set_result(long /*result*/) {}
Registers Registers::for_call(std::uint64_t /*address*/, const SystemCall& /*call*/) const { return *this; }
std::optional<SystemCall> Registers::last_call(pid_t /*thread*/,
                                               std::optional<std::uint64_t> /*first_argument*/) const {
  return std::nullopt;
}
bool Registers::may_hide_restart(pid_t /*thread*/) const { return false; }
void Registers::take_restart(const Registers& /*at_entry*/) {}
bool cancel_call(pid_t /*thread*/) { return false; }

#endif

}  // namespace memninja
