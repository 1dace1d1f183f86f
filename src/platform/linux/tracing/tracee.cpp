// A thread is only ever left standing in the stop that PTRACE_INTERRUPT causes. From any other stop, a thread that is
// to stand is interrupted and goes on to that one.

#include "tracee.hpp"

#include <linux/sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "../proc_files.hpp"

namespace memninja {

namespace {

/// What PTRACE_GET_SYSCALL_INFO gives. Not every C library declares it.
struct CallInfo {
  static constexpr int kRequest = 0x420E;
  static constexpr std::uint8_t kEntry = 1;

  std::uint8_t stop = 0;
  std::uint32_t architecture = 0;
  std::array<std::uint64_t, 2> pointers{};
  /// When a call is left, its result takes the place of its number.
  SystemCall call{};
};

std::optional<std::uint64_t> clone_flags_of(pid_t thread, const SystemCall& call) {
  constexpr long kClone3 = 435;
  switch (call.number) {
#ifdef SYS_fork
    case SYS_fork: return 0;
    case SYS_vfork: return CLONE_VM | CLONE_VFORK;
#endif
    case kClone3: return peek(thread, call.arguments[0]).value_or(0);
    case SYS_clone: return call.arguments[0];
    default: return std::nullopt;
  }
}

bool has_handler(pid_t thread, int signal) {
  const auto caught = kernel_mask(read_process_file(thread, "status"), "SigCgt");
  return (caught.value_or(~0ULL) >> (signal - 1) & 1) != 0;
}

bool has_pending_signal(pid_t thread) {
  const std::string status = read_process_file(thread, "status");
  return kernel_mask(status, "SigPnd") != 0U || kernel_mask(status, "ShdPnd") != 0U;
}

}  // namespace

bool can_see_calls(pid_t thread) {
  CallInfo info;
  return request(CallInfo::kRequest, thread, sizeof info, address_of(&info));
}

bool Tracee::add_options(long options) {
  if ((options_ & options) == options) return true;
  options_ |= options;
  return request(PTRACE_SETOPTIONS, id_, 0, options_);
}

void Tracee::set_state(State state) {
  state_ = state;
  state_since_ = monotonic_now();
}

bool Tracee::must_stop() const {
  if (goal_ == Goal::kStand || goal_ == Goal::kLeaveNow || intercepted_) return true;
  // An overdue call is still entered, since what it waits for may have come meanwhile.
  if (own_registers_) return has_entered_ && unfinished_->is_overdue(monotonic_now());
  return unfinished_ ? !is_under_job_control_ : goal_ == Goal::kLeave;
}

void Tracee::pursue(Goal goal) {
  constexpr Seconds kLongestUsualStop = 0.02;
  goal_ = goal;
  if (state_ == State::kStanding && !batches_.empty()) {
    set_state(batches_.front()->begin() ? State::kCalling : State::kStopping);
  } else if (state_ == State::kStanding && goal != Goal::kStand && !intercepted_) {
    leave_stand();
  } else if (state_ == State::kRunning && must_stop()) {
    request(PTRACE_INTERRUPT, id_);
    set_state(State::kStopping);
  } else if ((needs_ticks() || is_zombie()) && monotonic_now() > state_since_ + kLongestUsualStop) {
    set_state(state_);
    check_presence();
  }
}

// When another thread calls exec, the main thread vanishes.
void Tracee::check_presence() {
  siginfo_t info{};
  if (::waitid(P_PID, id_, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) != 0) {
    set_state(State::kGone);
  } else if (info.si_pid == 0 && state_ == State::kStopping && read_stat(id_).state == 'Z') {
    set_state(State::kZombie);
  }
}

void Tracee::change_registers(const Registers& registers) const {
  if (!registers.give_to(id_)) kill_unless_gone(id_);
}

void Tracee::leave_stand() {
  const auto registers = unfinished_ ? Registers::of(id_) : std::nullopt;
  if (registers && goal_ == Goal::kLeaveNow) {
    if (const auto call = unfinished_->to_repeat()) change_registers(registers->for_next_call(*call));
    unfinished_.reset();
  }
  if (!unfinished_ && goal_ != Goal::kRunTraced)
    return set_state(request(PTRACE_DETACH, id_) ? State::kGone : State::kStopping);
  // A stop by Ctrl-Z lasts until the process is continued.
  if (is_under_job_control_) return set_state(request(PTRACE_LISTEN, id_) ? State::kRunning : State::kStopping);
  // Only the tracer can give it its own registers back, so it must not outlive the tracer.
  if (registers && add_options(PTRACE_O_EXITKILL)) {
    own_registers_ = registers;
    has_entered_ = false;
    change_registers(registers->for_next_call(unfinished_->next(registers->stack())));
  }
  go_on(0);
}

void Tracee::go_on(int signal) {
  const bool stops = must_stop();
  if (stops) request(PTRACE_INTERRUPT, id_);
  set_state(request(PTRACE_SYSCALL, id_, 0, signal) && !stops ? State::kRunning : State::kStopping);
}

void Tracee::take(Stop stop) {
  if (stop.can_last()) is_under_job_control_ = stop.kind == Stop::Kind::kJobControl;
  if (state_ == State::kCalling) {
    if (!batches_.front()->take(stop)) return;
    batches_.pop_front();
    return set_state(State::kStanding);
  }
  if (!std::exchange(has_stopped_before_, true)) look_for_unfinished_call();
  if (own_registers_) take_stop_in_unfinished_call(stop);
  // A handler would have ended the call without any stop. A traced thread also wakes for signals that have none.
  if (unfinished_ && stop.kind == Stop::Kind::kSignal && has_handler(id_, stop.signal)) unfinished_.reset();
  stop.can_last() ? set_state(State::kStanding) : go_on(stop.signal);
}

void Tracee::look_for_unfinished_call() {
  const std::optional<Registers> registers = Registers::of(id_);
  if (!registers) return;
  if (sleep_ && !sleep_->was_woken_by_stop()) sleep_.reset();
  if (const auto call = registers->last_call(id_, sleep_ ? std::optional(sleep_->first_argument()) : std::nullopt))
    unfinished_ = UnfinishedCall::of(id_, *call, registers->result());
  if (unfinished_) unfinished_->set_start(sleep_ ? sleep_->start() : monotonic_now());
}

void Tracee::take_stop_in_unfinished_call(Stop stop) {
  if (stop.kind == Stop::Kind::kCall) {
    if (!std::exchange(has_entered_, true)) return;
    if (const auto after = Registers::of(id_)) unfinished_->take(after->result(), monotonic_now());
  }
  own_registers_->set_result(unfinished_->result());
  change_registers(*std::exchange(own_registers_, std::nullopt));
  if (unfinished_->is_finished()) unfinished_.reset();
}

std::optional<SystemCall> Tracee::look_at_call() {
  CallInfo info;
  if (own_registers_ || state_ == State::kCalling || !request(CallInfo::kRequest, id_, sizeof info, address_of(&info)))
    return std::nullopt;
  clone_flags_.reset();
  if (info.stop != CallInfo::kEntry) {
    if (const auto call = std::exchange(call_, std::nullopt))
      unfinished_ = UnfinishedCall::of(id_, *call, info.call.number);
    // If neither we nor a signal cut it short, a further call could take away an error that is meant for the next one.
    if (unfinished_ && info.call.number > 0 && state_ == State::kRunning && !has_pending_signal(id_))
      unfinished_.reset();
    if (unfinished_) unfinished_->set_start(called_at_);
    return std::nullopt;
  }
  call_ = info.call;
  called_at_ = monotonic_now();
  clone_flags_ = clone_flags_of(id_, info.call);
  // The numbers of 32-bit calls differ, and the calls of an untraced child could not be seen.
  if (info.architecture != native_call_architecture() || (clone_flags_.value_or(0) & CLONE_UNTRACED) != 0)
    ::kill(id_, SIGKILL);
  return call_;
}

void Tracee::intercept() {
  intercepted_ = std::exchange(call_, std::nullopt);
  was_interception_taken_ = false;
  clone_flags_.reset();
  if (!cancel_call(id_)) kill_unless_gone(id_);
}

std::optional<SystemCall> Tracee::take_intercepted() {
  return intercepted_ && stands() && !std::exchange(was_interception_taken_, true) ? intercepted_ : std::nullopt;
}

void Tracee::return_from_intercepted(long result) {
  if (auto registers = std::exchange(intercepted_, std::nullopt) ? Registers::of(id_) : std::nullopt) {
    registers->set_result(result);
    change_registers(*registers);
  }
}

void Tracee::repeat_intercepted() {
  const auto call = std::exchange(intercepted_, std::nullopt);
  if (const auto registers = call ? Registers::of(id_) : std::nullopt)
    change_registers(registers->for_next_call(*call));
}

}  // namespace memninja
