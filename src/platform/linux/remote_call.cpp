// A remote call points a stopped thread at a `syscall` instruction in the vDSO, lets it run that one instruction with
// all signals blocked, and stops it again in the same kind of stop. The kernel then restarts the thread's own
// interrupted system call as usual, once its registers are back.

#include "remote_call.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <tuple>

#include "tracer.hpp"

namespace memninja {

namespace {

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
  if (registers.instruction() - sequence.start < sequence.size) registers.jump_to(sequence.abort);
}

}  // namespace

bool can_make_remote_calls() { return !system_call_instruction().empty(); }

bool read_remote(pid_t process, const std::vector<Range>& ranges, void* local) {
  return transfer_memory(::process_vm_readv, process, ranges, local);
}

bool write_remote(pid_t process, const std::vector<Range>& ranges, const void* local) {
  return transfer_memory(::process_vm_writev, process, ranges, const_cast<void*>(local));
}

bool is_native(pid_t thread) { return Registers::of(thread).has_value(); }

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

void set_call_result(pid_t thread, long result) {
  if (auto registers = Registers::of(thread)) {
    registers->set_result(result);
    registers->give_to(thread);
  }
}

std::optional<RemoteCaller> RemoteCaller::find(pid_t process, OnTracer on_tracer) {
  const std::vector<Mapping> mappings = Mapping::all_of(process, Mapping::Detail::kRanges);
  const auto vdso = std::ranges::find(mappings, "[vdso]", &Mapping::name);
  if (vdso == mappings.end()) return std::nullopt;
  std::string code(vdso->range.size(), '\0');
  const std::size_t offset =
      read_remote(process, {vdso->range}, code.data()) ? code.find(system_call_instruction()) : std::string::npos;
  if (offset == std::string::npos) return std::nullopt;
  return RemoteCaller(std::move(on_tracer), vdso->range.start + offset);
}

long RemoteCaller::call(pid_t thread, const SystemCall& call) const {
  constexpr Seconds kEndlessPatience = 1e9;
  std::optional<Registers> saved;
  std::uint64_t saved_mask = 0;
  bool is_running = false;
  on_tracer_([&] {
    if (::ptrace(PTRACE_GETSIGMASK, thread, sizeof saved_mask, &saved_mask) == 0) saved = Registers::of(thread);
    if (!saved) return;
    abort_restartable_sequence(thread, *saved);
    const std::uint64_t all = ~0ULL;
    is_running = ::ptrace(PTRACE_SETSIGMASK, thread, sizeof all, &all) == 0 &&
                 saved->for_call(instruction_, call).give_to(thread) &&
                 ::ptrace(PTRACE_SYSCALL, thread, nullptr, nullptr) == 0;
  });
  if (!saved) return -ESRCH;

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

  long result = -ESRCH;
  on_tracer_([&] {
    if (const auto after = has_entered ? Registers::of(thread) : std::nullopt) result = after->result();
    // With other registers than its own, the thread must not run.
    if (!saved->give_to(thread)) ::kill(thread, SIGKILL);
    ::ptrace(PTRACE_SETSIGMASK, thread, sizeof saved_mask, &saved_mask);
  });
  return result;
}

}  // namespace memninja
