// The handler jumps out of the call. Returning would miss a call that has not begun yet, and the kernel restarts
// PTRACE_SEIZE after any handler.

#include "interrupter.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <utility>

namespace memninja {

namespace {

thread_local sigjmp_buf way_out;
thread_local volatile std::sig_atomic_t may_jump = 0;

void unblock_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGRTMIN);
  ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void jump_out(int /*signal*/) {
  if (may_jump == 0) return;
  may_jump = 0;
  ::siglongjmp(way_out, 1);
}

}  // namespace

Interrupter::Interrupter() {
  struct sigaction action{};
  action.sa_handler = jump_out;
  ::sigaction(SIGRTMIN, &action, nullptr);
  unblock_signal();
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGRTMIN;
  event._sigev_un._tid = static_cast<pid_t>(::syscall(SYS_gettid));
  works_ = ::timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
}

Interrupter::~Interrupter() {
  if (works_) ::timer_delete(timer_);
}

void Interrupter::interrupt() const { ::pthread_kill(thread_, SIGRTMIN); }

void Interrupter::repeat_every(Seconds interval) {
  if (!works_ || std::exchange(interval_, interval) == interval) return;
  const timespec time{0, static_cast<long>(interval * 1e9)};
  const itimerspec setting{time, time};
  ::timer_settime(timer_, 0, &setting, nullptr);
}

int Interrupter::run(const std::function<int()>& call) {
  if (sigsetjmp(way_out, 0) != 0) {
    // The handler has left it blocked.
    unblock_signal();
    return EINTR;
  }
  may_jump = 1;
  const int result = call();
  may_jump = 0;
  return result;
}

}  // namespace memninja
