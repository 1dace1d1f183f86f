// A remote call points a stopped thread at a `syscall` instruction in the vDSO, lets it run that one instruction with
// all signals blocked, and stops it again in the same kind of stop. The kernel then restarts the thread's own
// interrupted system call as usual, once its registers are back.

#include "remote_call.hpp"

#include <elf.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>

#include "memninja/base/units.hpp"

namespace memninja {

namespace {

/// A thread that waits for a disk or for a vfork child may take any time to stop.
constexpr Seconds kPatienceForStop = 1;
constexpr Seconds kEndlessPatience = 1e9;

using Registers = user_regs_struct;

bool transfer_registers(__ptrace_request request, pid_t thread, Registers& registers) {
  iovec place{&registers, sizeof registers};
  // A 32-bit process has fewer.
  return ::ptrace(request, thread, static_cast<long>(NT_PRSTATUS), &place) == 0 && place.iov_len == sizeof registers;
}

#if defined(__x86_64__)

constexpr std::string_view kSyscallInstruction = "\x0F\x05";
auto& instruction_pointer(Registers& registers) { return registers.rip; }
bool call_succeeded(const Registers& registers) { return registers.rax == 0; }

Registers set_for_madvise(Registers registers, std::uint64_t instruction, Range range) {
  registers.rip = instruction;
  // This keeps the kernel from restarting the interrupted call now.
  registers.orig_rax = ~0ULL;
  registers.rax = SYS_madvise;
  registers.rdi = range.start;
  registers.rsi = range.size();
  registers.rdx = MADV_DONTNEED;
  return registers;
}

/// signal(7) lists the calls that a stop makes fail.
bool restart_if_interrupted(Registers& registers) {
  constexpr long kRestartUnlessHandled = -514;
  constexpr long kEpollPwait2 = 441;
  constexpr auto kCalls = std::to_array<long>(
      {SYS_epoll_wait, SYS_epoll_pwait, kEpollPwait2, SYS_rt_sigtimedwait, SYS_semop, SYS_semtimedop, SYS_io_getevents,
       SYS_read, SYS_write, SYS_accept, SYS_accept4, SYS_recvfrom, SYS_recvmsg, SYS_sendto, SYS_sendmsg});
  if (static_cast<long>(registers.rax) != -EINTR ||
      std::ranges::count(kCalls, static_cast<long>(registers.orig_rax)) == 0)
    return false;
  registers.rax = kRestartUnlessHandled;
  return true;
}

#else

constexpr std::string_view kSyscallInstruction;
auto& instruction_pointer(Registers& registers) { return *reinterpret_cast<std::uint64_t*>(&registers); }
bool call_succeeded(const Registers& /*registers*/) { return false; }
Registers set_for_madvise(Registers registers, std::uint64_t /*instruction*/, Range /*range*/) { return registers; }
bool restart_if_interrupted(Registers& /*registers*/) { return false; }

#endif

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

/// Where a thread keeps its state for restartable sequences; see rseq(2). Empty before Linux 5.13.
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

/// The kernel aborts a restartable sequence in which a thread was stopped. A remote call would make it forget that.
void abort_restartable_sequence(pid_t thread, Range area, Registers& registers) {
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

void hide_interruption(pid_t thread) {
  Registers registers{};
  if (transfer_registers(PTRACE_GETREGSET, thread, registers) && restart_if_interrupted(registers))
    transfer_registers(PTRACE_SETREGSET, thread, registers);
}

static int wait_for_stop(pid_t thread, Seconds patience) {
  const Seconds began = monotonic_now();
  for (Seconds waited = 0; waited < patience; waited = monotonic_now() - began) {
    if (const std::optional<int> code = stop_code_of(thread)) return *code;
    ::usleep(static_cast<useconds_t>(std::clamp(waited / 4 * 1e6, 10.0, 1e4)));
  }
  return kThreadGone;
}

// A thread may start another just before it stops, so this looks again until it finds no new one.
bool RemoteCaller::stop_all_threads(pid_t process, std::vector<pid_t>& threads) {
  for (;;) {
    std::vector<pid_t> found;
    tracer_->call([&] {
      if (tracer_->seize(process)) found = tracer_->threads_of(process);
    });
    if (found.empty() || found == threads) return !found.empty();
    threads = std::move(found);
    for (const pid_t thread : threads) {
      const int code = wait_for_stop(thread, kPatienceForStop);
      if (code == kThreadGone) return false;
      if (code >> 8 == PTRACE_EVENT_STOP && thread_ == 0) thread_ = thread;
    }
  }
}

void RemoteCaller::adopt(pid_t thread) {
  const Range area = rseq_area_of(thread);
  kernel_written_.push_back(area);
  Registers registers{};
  const bool is_native = transfer_registers(PTRACE_GETREGSET, thread, registers);
  if (is_native && thread == thread_) abort_restartable_sequence(thread, area, registers);
  if (!is_native || !transfer_registers(PTRACE_SETREGSET, thread, registers) ||
      ::ptrace(PTRACE_SETOPTIONS, thread, nullptr, static_cast<long>(PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD)) != 0)
    thread_ = 0;
}

std::optional<RemoteCaller> RemoteCaller::prepare(Tracer& tracer, pid_t process) {
  RemoteCaller caller(tracer);
  std::vector<pid_t> threads;
  if (!caller.stop_all_threads(process, threads) || caller.thread_ == 0) return std::nullopt;
  tracer.call([&] {
    for (const pid_t thread : threads) caller.adopt(thread);
  });
  return caller.thread_ == 0 ? std::nullopt : std::optional(std::move(caller));
}

bool RemoteCaller::drop_pages(Range range, Range vdso) {
  if (syscall_address_ == 0) {
    std::string code(vdso.size(), '\0');
    const std::size_t offset =
        read_remote(thread_, {vdso}, code.data()) ? code.find(kSyscallInstruction) : std::string::npos;
    if (offset == std::string::npos) return false;
    syscall_address_ = vdso.start + offset;
  }
  Registers saved{};
  std::uint64_t saved_mask = 0;
  bool is_running = false;
  bool has_saved = false;
  tracer_->call([&] {
    has_saved = transfer_registers(PTRACE_GETREGSET, thread_, saved) &&
                ::ptrace(PTRACE_GETSIGMASK, thread_, sizeof saved_mask, &saved_mask) == 0;
    Registers changed = set_for_madvise(saved, syscall_address_, range);
    const std::uint64_t all = ~0ULL;
    is_running = has_saved && ::ptrace(PTRACE_SETSIGMASK, thread_, sizeof all, &all) == 0 &&
                 transfer_registers(PTRACE_SETREGSET, thread_, changed) &&
                 ::ptrace(PTRACE_SYSCALL, thread_, nullptr, nullptr) == 0;
  });
  if (!has_saved) return false;

  // The thread must never be released with these registers, so this waits for as long as it takes.
  bool has_entered = false;
  while (is_running) {
    const int code = wait_for_stop(thread_, kEndlessPatience);
    if (code == kThreadGone) return false;
    if (code >> 8 == PTRACE_EVENT_STOP && has_entered) break;
    tracer_->call([&] {
      // SIGSTOP cannot be blocked, and is passed on. Any other signal comes from the instruction itself.
      const bool goes_on = code >> 8 == PTRACE_EVENT_STOP || code == SIGSTOP;
      has_entered = has_entered || !goes_on;
      if (has_entered) ::ptrace(PTRACE_INTERRUPT, thread_, nullptr, nullptr);
      ::ptrace(has_entered ? PTRACE_CONT : PTRACE_SYSCALL, thread_, nullptr, code == SIGSTOP ? long{SIGSTOP} : 0L);
    });
  }

  Registers after{};
  bool succeeded = false;
  tracer_->call([&] {
    succeeded = has_entered && transfer_registers(PTRACE_GETREGSET, thread_, after) && call_succeeded(after);
    transfer_registers(PTRACE_SETREGSET, thread_, saved);
    ::ptrace(PTRACE_SETSIGMASK, thread_, sizeof saved_mask, &saved_mask);
  });
  return succeeded;
}

}  // namespace memninja
