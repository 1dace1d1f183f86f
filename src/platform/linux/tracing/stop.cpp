// Decodes stops, and makes ptrace requests.

#include "stop.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace memninja {

Stop Stop::from(int status) {
  if (!WIFSTOPPED(status)) return {Kind::kEnded};
  const int signal = WSTOPSIG(status);
  switch (status >> 16) {
    case 0: return signal == (SIGTRAP | 0x80) ? Stop{Kind::kCall} : Stop{Kind::kSignal, signal};
    case PTRACE_EVENT_STOP: return {signal == SIGTRAP ? Kind::kInterrupt : Kind::kJobControl};
    case PTRACE_EVENT_EXEC: return {Kind::kExec};
    default: return {Kind::kNewTask};
  }
}

// The C library's function takes only the requests that it knows of.
bool request(int request, pid_t thread, std::uint64_t address, std::uint64_t data) {
  return ::syscall(SYS_ptrace, request, thread, address, data) >= 0;
}

void kill_unless_gone(pid_t thread) {
  if (errno != ESRCH) ::kill(thread, SIGKILL);
}

std::optional<std::uint64_t> peek(pid_t thread, std::uint64_t address) {
  std::uint64_t word = 0;
  return request(PTRACE_PEEKDATA, thread, address, address_of(&word)) ? std::optional(word) : std::nullopt;
}

pid_t event_subject(pid_t thread) {
  unsigned long subject = 0;
  request(PTRACE_GETEVENTMSG, thread, 0, address_of(&subject));
  return static_cast<pid_t>(subject);
}

std::optional<Range> rseq_area_of(pid_t thread) {
  constexpr int kGetRseqConfiguration = 0x420F;
  struct {
    std::uint64_t address = 0;
    std::uint32_t size = 0;
    std::array<std::uint32_t, 3> rest{};
  } area;
  if (!request(kGetRseqConfiguration, thread, sizeof area, address_of(&area))) return std::nullopt;
  return Range{area.address, area.address + area.size};
}

}  // namespace memninja
