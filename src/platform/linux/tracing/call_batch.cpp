// A remote call points the thread at a system call instruction, lets it run that one instruction with all signals
// blocked, and stops it again in the same kind of stop. The kernel then restarts the thread's own interrupted call as
// usual, once its registers are back.

#include "call_batch.hpp"

#include <sys/ptrace.h>

#include <csignal>

namespace memninja {

namespace {

/// The kernel aborts a restartable sequence in which a thread was stopped. A remote call would make it forget that.
void abort_restartable_sequence(pid_t thread, Registers& registers) {
  const auto word = [&](std::uint64_t start, int index) { return peek(thread, start + 8 * index).value_or(0); };
  const Range area = rseq_area_of(thread).value_or(Range());
  const std::uint64_t sequence = area.size() > 0 ? word(area.start, 1) : 0;
  // After its version come its start, its size, and where it goes when it is aborted.
  if (sequence != 0 && registers.instruction() - word(sequence, 1) < word(sequence, 2))
    registers.jump_to(word(sequence, 3));
}

}  // namespace

bool CallBatch::begin() {
  constexpr std::uint64_t kAllSignals = ~0ULL;
  // Its id may have gone to a thread that has called exec, and whose stop has not been taken yet.
  siginfo_t stop{};
  if (!request(PTRACE_GETSIGINFO, thread_, 0, address_of(&stop)) || stop.si_code >> 8 != PTRACE_EVENT_STOP)
    return false;
  const std::optional<Registers> registers = Registers::of(thread_);
  if (!registers || !request(PTRACE_GETSIGMASK, thread_, sizeof saved_mask_, address_of(&saved_mask_)) ||
      !request(PTRACE_SETSIGMASK, thread_, sizeof kAllSignals, address_of(&kAllSignals)))
    return false;
  saved_ = *registers;
  abort_restartable_sequence(thread_, saved_);
  is_in_own_call_ = saved_.instruction() == registers->instruction() && saved_.may_hide_restart(thread_);
  start_next_call();
  return true;
}

void CallBatch::start_next_call() {
  has_entered_ = false;
  if (!is_in_own_call_ && !saved_.for_call(instruction_, calls_[results_.size()]).give_to(thread_))
    kill_unless_gone(thread_);
  request(PTRACE_SYSCALL, thread_);
}

bool CallBatch::take(Stop stop) {
  if (stop.can_last() && has_entered_) return take_result();
  if (stop.kind == Stop::Kind::kCall) {
    has_entered_ = true;
    if (const auto entry = is_in_own_call_ ? Registers::of(thread_) : std::nullopt) {
      saved_.take_restart(*entry);
      cancel_call(thread_);
    }
  }
  // SIGSTOP cannot be blocked. Any other signal comes from the call itself, and has cost the process its handler.
  if (stop.signal != 0 && stop.signal != SIGSTOP) ::kill(thread_, SIGKILL);
  if (has_entered_) request(PTRACE_INTERRUPT, thread_);
  request(has_entered_ ? PTRACE_CONT : PTRACE_SYSCALL, thread_, 0, stop.signal);
  return false;
}

bool CallBatch::take_result() {
  constexpr long kMustBeRepeated = -513;
  const std::optional<Registers> after = Registers::of(thread_);
  if (!after) return false;
  if (!std::exchange(is_in_own_call_, false) && after->result() != kMustBeRepeated) results_.push_back(after->result());
  if (results_.empty() || (results_.size() < calls_.size() && results_.back() >= 0)) {
    start_next_call();
    return false;
  }
  // With other registers or signals than its own, the thread must not run.
  if (!saved_.give_to(thread_) || !request(PTRACE_SETSIGMASK, thread_, sizeof saved_mask_, address_of(&saved_mask_))) {
    kill_unless_gone(thread_);
    return false;
  }
  promise_.set_value(std::move(results_));
  return true;
}

}  // namespace memninja
