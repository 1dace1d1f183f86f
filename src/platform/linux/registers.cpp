// `Registers` for x86-64 and aarch64.

#include "registers.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

namespace memninja {

namespace {

/// Returns whether all of it was copied.
bool transfer_set(__ptrace_request request, pid_t thread, long set, void* data, std::size_t size) {
  iovec place{data, size};
  return ::ptrace(request, thread, set, &place) == 0 && place.iov_len == size;
}

/// Returns false if they exist and cannot be read.
bool read_vectors(pid_t thread, long& set, std::string& bytes);

}  // namespace

std::optional<Registers> Registers::of(pid_t thread) {
  Registers all;
  const bool was_read = transfer_set(PTRACE_GETREGSET, thread, NT_PRSTATUS, &all.general_, sizeof all.general_) &&
                        read_vectors(thread, all.vector_set_, all.vectors_);
  return was_read ? std::optional(std::move(all)) : std::nullopt;
}

bool Registers::give_to(pid_t thread) {
  return transfer_set(PTRACE_SETREGSET, thread, NT_PRSTATUS, &general_, sizeof general_) &&
         (vectors_.empty() || transfer_set(PTRACE_SETREGSET, thread, vector_set_, vectors_.data(), vectors_.size()));
}

// Both versions of `cancel_call` put getpid in the call's place. A seccomp filter might kill the process for a number
// that is no call.
#if defined(__x86_64__)

namespace {

bool read_vectors(pid_t /*thread*/, long& /*set*/, std::string& /*bytes*/) { return true; }

template <class Change>
void change_registers(pid_t thread, Change&& change) {
  user_regs_struct general{};
  if (!transfer_set(PTRACE_GETREGSET, thread, NT_PRSTATUS, &general, sizeof general)) return;
  change(general);
  transfer_set(PTRACE_SETREGSET, thread, NT_PRSTATUS, &general, sizeof general);
}

}  // namespace

std::string_view system_call_instruction() { return "\x0F\x05"; }
std::uint64_t Registers::instruction() const { return general_.rip; }
void Registers::jump_to(std::uint64_t address) { general_.rip = address; }
long Registers::result() const { return static_cast<long>(general_.rax); }
void Registers::set_result(long result) { general_.rax = result; }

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

// signal(7) lists the calls that a stop makes fail.
void hide_interruption(pid_t thread) {
  constexpr long kRestartUnlessHandled = -514;
  constexpr long kEpollPwait2 = 441;
  static constexpr auto kCalls = std::to_array<long>(
      {SYS_epoll_wait, SYS_epoll_pwait, kEpollPwait2, SYS_rt_sigtimedwait, SYS_semop, SYS_semtimedop, SYS_io_getevents,
       SYS_read, SYS_write, SYS_accept, SYS_accept4, SYS_recvfrom, SYS_recvmsg, SYS_sendto, SYS_sendmsg});
  change_registers(thread, [](user_regs_struct& general) {
    if (static_cast<long>(general.rax) == -EINTR && std::ranges::count(kCalls, static_cast<long>(general.orig_rax)) > 0)
      general.rax = kRestartUnlessHandled;
  });
}

void cancel_call(pid_t thread) {
  change_registers(thread, [](user_regs_struct& general) { general.orig_rax = SYS_getpid; });
}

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

}  // namespace

std::string_view system_call_instruction() { return {"\x01\x00\x00\xD4", 4}; }
std::uint64_t Registers::instruction() const { return general_.pc; }
long Registers::result() const { return static_cast<long>(general_.regs[0]); }
void Registers::set_result(long result) { general_.regs[0] = result; }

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

// The result has overwritten the call's first argument, which the kernel shows nowhere else.
void hide_interruption(pid_t /*thread*/) {}

void cancel_call(pid_t thread) {
  int number = SYS_getpid;
  transfer_set(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &number, sizeof number);
}

#else

namespace {
bool read_vectors(pid_t /*thread*/, long& /*set*/, std::string& /*bytes*/) { return false; }
}  // namespace

// No `Registers` can be had here, so their methods are never called.
std::string_view system_call_instruction() { return {}; }
std::uint64_t Registers::instruction() const { return 0; }
void Registers::jump_to(std::uint64_t /*address*/) {}
long Registers::result() const { return -ENOSYS; }
void Registers::set_result(long /*result*/) {}
Registers Registers::for_call(std::uint64_t /*address*/, const SystemCall& /*call*/) const { return *this; }
void hide_interruption(pid_t /*thread*/) {}
void cancel_call(pid_t /*thread*/) {}

#endif

}  // namespace memninja
