// A remote call points a stopped thread at a `syscall` instruction in the vDSO, lets it run that one instruction with
// all signals blocked, and stops it again in the same kind of stop. The kernel then restarts the thread's own
// interrupted system call as usual, once its registers are back.

#include "remote_call.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <tuple>

#include "tracer.hpp"

namespace memninja {

namespace {

using Registers = user_regs_struct;

bool transfer_registers(__ptrace_request request, pid_t thread, Registers& registers) {
  iovec place{&registers, sizeof registers};
  // A 32-bit process has fewer.
  return ::ptrace(request, thread, static_cast<long>(NT_PRSTATUS), &place) == 0 && place.iov_len == sizeof registers;
}

#if defined(__x86_64__)

constexpr std::string_view kSyscallInstruction = "\x0F\x05";
auto& instruction_pointer(Registers& registers) { return registers.rip; }
auto& call_result(Registers& registers) { return registers.rax; }
auto& call_under_way(Registers& registers) { return registers.orig_rax; }

Registers set_for_call(Registers registers, const SystemCall& call) {
  // This keeps the kernel from restarting the interrupted call now.
  registers.orig_rax = ~0ULL;
  registers.rax = call.number;
  std::tie(registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9) =
      std::tuple_cat(call.arguments);
  return registers;
}

/// signal(7) lists the calls that a stop makes fail.
void restart_if_interrupted(Registers& registers) {
  constexpr long kRestartUnlessHandled = -514;
  constexpr long kEpollPwait2 = 441;
  constexpr auto kCalls = std::to_array<long>(
      {SYS_epoll_wait, SYS_epoll_pwait, kEpollPwait2, SYS_rt_sigtimedwait, SYS_semop, SYS_semtimedop, SYS_io_getevents,
       SYS_read, SYS_write, SYS_accept, SYS_accept4, SYS_recvfrom, SYS_recvmsg, SYS_sendto, SYS_sendmsg});
  if (static_cast<long>(registers.rax) == -EINTR &&
      std::ranges::count(kCalls, static_cast<long>(registers.orig_rax)) > 0)
    registers.rax = kRestartUnlessHandled;
}
#else

constexpr std::string_view kSyscallInstruction;
auto& instruction_pointer(Registers& registers) { return *reinterpret_cast<std::uint64_t*>(&registers); }
auto& call_result(Registers& registers) { return instruction_pointer(registers); }
auto& call_under_way(Registers& registers) { return instruction_pointer(registers); }
Registers set_for_call(Registers registers, const SystemCall& /*call*/) { return registers; }
void restart_if_interrupted(Registers& /*registers*/) {}

#endif

template <class Change>
void change_registers(pid_t thread, Change&& change) {
  Registers registers{};
  if (!transfer_registers(PTRACE_GETREGSET, thread, registers)) return;
  change(registers);
  transfer_registers(PTRACE_SETREGSET, thread, registers);
}

bool transfer_memory(decltype(::process_vm_readv) transfer, pid_t process, const std::vector<Range>& ranges,
                     void* local) {
  std::vector<iovec> remote;
  iovec own{local, 0};
  for (const Range& range : ranges) {
    remote.push_back({reinterpret_cast<void*>(range.start), range.size()});  // NOLINT(performance-no-int-to-ptr)
    own.iov_len += range.size();
  }
  return transfer(process, &own, 1, remote.data(), remote.size(), 0) == static_cast<ssize_t>(own.iov_len);
}

/// The kernel aborts a restartable sequence in which a thread was stopped. A remote call would make it forget that.
void abort_restartable_sequence(pid_t thread, Registers& registers) {
  const Range area = rseq_area_of(thread);
  std::array<std::uint64_t, 2> state{};
  struct {
    std::uint64_t version_and_flags, start, size, abort;
  } sequence{};
  if (area.size() == 0 || !read_remote(thread, {{area.start, area.start + sizeof state}}, &state) || state[1] == 0 ||
      !read_remote(thread, {{state[1], state[1] + sizeof sequence}}, &sequence))
    return;
  if (instruction_pointer(registers) - sequence.start < sequence.size) instruction_pointer(registers) = sequence.abort;
}

}  // namespace

bool can_make_remote_calls() { return !kSyscallInstruction.empty(); }

bool read_remote(pid_t process, const std::vector<Range>& ranges, void* local) {
  return transfer_memory(::process_vm_readv, process, ranges, local);
}

bool write_remote(pid_t process, const std::vector<Range>& ranges, const void* local) {
  return transfer_memory(::process_vm_writev, process, ranges, const_cast<void*>(local));
}

bool is_native(pid_t thread) {
  Registers registers{};
  return transfer_registers(PTRACE_GETREGSET, thread, registers);
}

// It is empty before Linux 5.13.
Range rseq_area_of(pid_t thread) {
  constexpr int kGetRseqConfiguration = 0x420F;
  struct {
    std::uint64_t address = 0;
    std::uint32_t size = 0;
    std::array<std::uint32_t, 3> rest{};
  } configuration;
  ::syscall(SYS_ptrace, kGetRseqConfiguration, thread, sizeof configuration, &configuration);
  return {configuration.address, configuration.address + configuration.size};
}

void hide_interruption(pid_t thread) { change_registers(thread, restart_if_interrupted); }

// A seccomp filter might kill the process for a number that is no call.
void cancel_call(pid_t thread) {
  change_registers(thread, [](Registers& registers) { call_under_way(registers) = SYS_getpid; });
}

void set_call_result(pid_t thread, long result) {
  change_registers(thread, [&](Registers& registers) { call_result(registers) = result; });
}

std::optional<RemoteCaller> RemoteCaller::find(pid_t process, OnTracer on_tracer) {
  const std::vector<Mapping> mappings = Mapping::all_of(process, Mapping::Detail::kRanges);
  const auto vdso = std::ranges::find(mappings, "[vdso]", &Mapping::name);
  if (vdso == mappings.end()) return std::nullopt;
  std::string code(vdso->range.size(), '\0');
  const std::size_t offset =
      read_remote(process, {vdso->range}, code.data()) ? code.find(kSyscallInstruction) : std::string::npos;
  if (offset == std::string::npos) return std::nullopt;
  return RemoteCaller(std::move(on_tracer), vdso->range.start + offset);
}

long RemoteCaller::call(pid_t thread, const SystemCall& call) const {
  constexpr Seconds kEndlessPatience = 1e9;
  Registers saved{};
  std::uint64_t saved_mask = 0;
  bool is_running = false;
  bool has_saved = false;
  on_tracer_([&] {
    has_saved = transfer_registers(PTRACE_GETREGSET, thread, saved) &&
                ::ptrace(PTRACE_GETSIGMASK, thread, sizeof saved_mask, &saved_mask) == 0;
    abort_restartable_sequence(thread, saved);
    Registers changed = set_for_call(saved, call);
    instruction_pointer(changed) = instruction_;
    const std::uint64_t all = ~0ULL;
    is_running = has_saved && ::ptrace(PTRACE_SETSIGMASK, thread, sizeof all, &all) == 0 &&
                 transfer_registers(PTRACE_SETREGSET, thread, changed) &&
                 ::ptrace(PTRACE_SYSCALL, thread, nullptr, nullptr) == 0;
  });
  if (!has_saved) return -ESRCH;

  // The thread must never be released with these registers, so this waits for as long as it takes.
  bool has_entered = false;
  while (is_running) {
    const int code = wait_for_stop(thread, kEndlessPatience);
    if (code == kThreadGone) return -ESRCH;
    if (code >> 8 == PTRACE_EVENT_STOP && has_entered) break;
    on_tracer_([&] {
      // SIGSTOP cannot be blocked, and is passed on. Any other signal comes from the instruction itself.
      const bool goes_on = code >> 8 == PTRACE_EVENT_STOP || code == SIGSTOP;
      has_entered = has_entered || !goes_on;
      if (has_entered) ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
      ::ptrace(has_entered ? PTRACE_CONT : PTRACE_SYSCALL, thread, nullptr, code == SIGSTOP ? long{SIGSTOP} : 0L);
    });
  }

  Registers after{};
  long result = -ESRCH;
  on_tracer_([&] {
    if (has_entered && transfer_registers(PTRACE_GETREGSET, thread, after))
      result = static_cast<long>(call_result(after));
    transfer_registers(PTRACE_SETREGSET, thread, saved);
    ::ptrace(PTRACE_SETSIGMASK, thread, sizeof saved_mask, &saved_mask);
  });
  return result;
}

}  // namespace memninja
