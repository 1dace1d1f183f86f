// The table of calls that a stop can end too soon, and the calls that finish them.

#include "unfinished_call.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <climits>

#include "../proc_files.hpp"
#include "memninja/base/format.hpp"
#include "stop.hpp"

namespace memninja {

struct UnfinishedCall::Rule {
  /// Where the timeout is.
  enum class Timeout { kNone, kMilliseconds, kTimespec, kRingArgument, kSocketReceive, kSocketSend };
  /// How the call names what it transfers.
  enum class Data { kNone, kBuffer, kVectors, kMessage };
  /// When it waits until all of that is transferred.
  enum class Waits { kNever, kAlways, kIfBlocking, kIfWaitAll, kIfEndless };

  long number = 0;
  Timeout timeout = Timeout::kNone;
  /// What it returns when the timeout is over.
  long timed_out = 0;
  Data data = Data::kNone;
  Waits waits = Waits::kNever;
  // Places among the arguments, or -1. For a call with vectors, `start` and `count` are also those of its parts.
  int timeout_at = -1;
  int flags_at = -1;
  int start_at = 1;
  int count_at = 2;
  std::uint64_t unit = 1;
  /// The call that transfers one of its vectors.
  long part = 0;
};

namespace {

using Rule = UnfinishedCall::Rule;
using enum Rule::Timeout;
using Data = Rule::Data;
using enum Rule::Waits;

constexpr long kIoUringEnter = 426;
constexpr long kEpollPwait2 = 441;
constexpr std::uint64_t kIoEventSize = 32;

constexpr Rule waiting(long number, Rule::Timeout timeout, int timeout_at, long timed_out) {
  return {.number = number, .timeout = timeout, .timed_out = timed_out, .timeout_at = timeout_at};
}
constexpr Rule getting_events(long number) {
  return {number, kTimespec, 0, Data::kBuffer, kAlways, 4, -1, 3, 1, kIoEventSize};
}
constexpr Rule transferring(long number, Rule::Timeout timeout, Data data, Rule::Waits waits, int flags_at = -1,
                            long part = 0, std::uint64_t unit = 1) {
  return {number, timeout, -EAGAIN, data, waits, -1, flags_at, 1, 2, unit, part};
}

constexpr auto kRules = std::to_array<Rule>({
#ifdef SYS_epoll_wait
    waiting(SYS_epoll_wait, kMilliseconds, 3, 0),
#endif
    waiting(SYS_epoll_pwait, kMilliseconds, 3, 0),
    waiting(kEpollPwait2, kTimespec, 3, 0),
    waiting(SYS_rt_sigtimedwait, kTimespec, 2, -EAGAIN),
    waiting(SYS_semop, kNone, -1, 0),
    waiting(SYS_semtimedop, kTimespec, 3, -EAGAIN),
    waiting(kIoUringEnter, kRingArgument, 4, -ETIME),
    waiting(SYS_accept, kSocketReceive, -1, -EAGAIN),
    waiting(SYS_accept4, kSocketReceive, -1, -EAGAIN),
    waiting(SYS_connect, kSocketSend, -1, -EINPROGRESS),
    getting_events(SYS_io_getevents),
    getting_events(SYS_io_pgetevents),
    transferring(SYS_read, kSocketReceive, Data::kBuffer, kIfEndless),
    transferring(SYS_readv, kSocketReceive, Data::kVectors, kIfEndless, -1, SYS_read),
    transferring(SYS_recvfrom, kSocketReceive, Data::kBuffer, kIfWaitAll, 3),
    transferring(SYS_recvmsg, kSocketReceive, Data::kMessage, kIfWaitAll, 2, SYS_recvfrom),
    transferring(SYS_recvmmsg, kSocketReceive, Data::kBuffer, kIfBlocking, 3, 0, sizeof(mmsghdr)),
    transferring(SYS_write, kSocketSend, Data::kBuffer, kIfBlocking),
    transferring(SYS_writev, kSocketSend, Data::kVectors, kIfBlocking, -1, SYS_write),
    transferring(SYS_sendto, kSocketSend, Data::kBuffer, kIfBlocking, 3),
    transferring(SYS_sendmsg, kSocketSend, Data::kMessage, kIfBlocking, 2, SYS_sendto),
    transferring(SYS_sendmmsg, kSocketSend, Data::kBuffer, kIfBlocking, 3, 0, sizeof(mmsghdr)),
    // These three have no buffer, or no descriptor before it.
    {SYS_sendfile, kSocketSend, -EAGAIN, Data::kBuffer, kIfBlocking, -1, -1, -1, 3},
    {SYS_copy_file_range, kNone, 0, Data::kBuffer, kAlways, -1, -1, -1, 4},
    {SYS_getrandom, kNone, 0, Data::kBuffer, kAlways, -1, -1, 0, 1},
});

const Rule* rule_for(long number) {
  const auto* found = std::ranges::find(kRules, number, &Rule::number);
  return found == kRules.end() ? nullptr : found;
}

/// A tracer also sees the kernel's own four codes for a call that is to be restarted.
bool means_interrupted(long result) { return result == -EINTR || (result <= -512 && result >= -516 && result != -515); }

struct stat file_of(pid_t thread, std::uint64_t descriptor) {
  struct stat file{};
  ::stat(text("/proc/{}/fd/{}", thread, static_cast<int>(descriptor)).c_str(), &file);
  return file;
}

bool is_blocking(pid_t thread, std::uint64_t descriptor) {
  const std::string info = read_process_file(thread, text("fdinfo/{}", static_cast<int>(descriptor)));
  const long long flags = kernel_field(info, "flags", 8);
  return flags >= 0 && (flags & O_NONBLOCK) == 0;
}

/// /dev/zero, /dev/full, /dev/random and /dev/urandom.
bool is_endless(const struct stat& file) {
  return S_ISCHR(file.st_mode) && major(file.st_rdev) == 1 && minor(file.st_rdev) >= 5 && minor(file.st_rdev) <= 9;
}

/// A timespec or a timeval.
std::optional<Seconds> time_at(pid_t thread, std::uint64_t address, Seconds unit_of_fraction) {
  const auto whole = address == 0 ? std::nullopt : peek(thread, address);
  const auto fraction = whole ? peek(thread, address + sizeof *whole) : std::nullopt;
  if (!fraction) return std::nullopt;
  return static_cast<Seconds>(*whole) + static_cast<Seconds>(*fraction) * unit_of_fraction;
}

}  // namespace

bool UnfinishedCall::may_lose_timeout(long number) {
  const Rule* rule = rule_for(number);
  return rule != nullptr && rule->timeout != kNone;
}

std::optional<UnfinishedCall> UnfinishedCall::of(pid_t thread, const SystemCall& call, long result) {
  const Rule* rule = rule_for(call.number);
  // The kernel does restart io_pgetevents, but with its whole timeout.
  const bool has_failed = result == -EINTR || (call.number == SYS_io_pgetevents && means_interrupted(result));
  if (rule == nullptr || (!has_failed && (result <= 0 || rule->waits == kNever))) return std::nullopt;
  UnfinishedCall unfinished(thread, call, *rule);
  unfinished.error_ = -EINTR;
  if (!has_failed) {
    unfinished.cut_into_parts();
    unfinished.count_as_done(result);
    if (unfinished.parts_.empty() || !unfinished.waits_for_all()) return std::nullopt;
  }
  if (rule->timeout != kSocketReceive && rule->timeout != kSocketSend) {
    unfinished.read_timeout();
  } else if (S_ISSOCK(file_of(thread, call.arguments[0]).st_mode)) {
    // The filter could kill it for asking.
    if (has_own_seccomp_filter(thread)) {
      unfinished.may_go_on_ = rule->waits != kIfWaitAll && call.number != SYS_sendmmsg;
      if (!has_failed && !unfinished.may_go_on_) return std::nullopt;
    } else {
      unfinished.questions_ = {rule->timeout == kSocketSend ? SO_SNDTIMEO : SO_RCVTIMEO, SO_TYPE};
    }
  } else if (has_failed) {
    return std::nullopt;
  }
  return unfinished;
}

bool UnfinishedCall::waits_for_all() const {
  const auto& arguments = call_.arguments;
  const std::uint64_t flags = rule_->flags_at < 0 ? 0 : arguments.at(rule_->flags_at);
  if (rule_->waits == kAlways) return true;
  const struct stat file = file_of(thread_, arguments[0]);
  if (rule_->waits == kIfEndless) return is_endless(file);
  if ((flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_WAITFORONE | MSG_ERRQUEUE)) != 0 ||
      (rule_->waits == kIfWaitAll && (flags & MSG_WAITALL) == 0))
    return false;
  // The kernel has counted this timeout down.
  if (call_.number == SYS_recvmmsg && time_at(thread_, arguments[4], 1e-9) == 0) return false;
  // Later parts would lose the descriptors that come with them.
  if (call_.number == SYS_recvmsg && peek(thread_, arguments[1] + offsetof(msghdr, msg_control)) != 0U) return false;
  // sendfile stops by itself when a pipe is full. A write to a regular file stops only when it must.
  const bool can_be_cut = call_.number == SYS_sendfile ? !S_ISFIFO(file.st_mode) : !S_ISREG(file.st_mode);
  return can_be_cut && is_blocking(thread_, arguments[0]);
}

void UnfinishedCall::cut_into_parts() {
  const auto& arguments = call_.arguments;
  if (rule_->data == Data::kBuffer) parts_ = {call_};
  if (rule_->data == Data::kVectors) add_parts({rule_->part, {arguments[0]}}, arguments[1], arguments[2]);
  if (rule_->data == Data::kMessage)
    add_parts({rule_->part, {arguments[0], 0, 0, arguments[2]}},
              peek(thread_, arguments[1] + offsetof(msghdr, msg_iov)).value_or(0),
              peek(thread_, arguments[1] + offsetof(msghdr, msg_iovlen)).value_or(0));
}

void UnfinishedCall::add_parts(SystemCall model, std::uint64_t vectors, std::uint64_t count) {
  for (std::uint64_t at = vectors; at < vectors + std::min<std::uint64_t>(count, IOV_MAX) * sizeof(iovec);
       at += sizeof(iovec)) {
    model.arguments[1] = peek(thread_, at + offsetof(iovec, iov_base)).value_or(0);
    model.arguments[2] = peek(thread_, at + offsetof(iovec, iov_len)).value_or(0);
    if (model.arguments[2] > 0) parts_.push_back(model);
  }
}

void UnfinishedCall::count_as_done(std::uint64_t units) {
  done_ += static_cast<long>(units);
  while (units > 0 && !parts_.empty()) {
    auto& arguments = parts_.front().arguments;
    const std::uint64_t step = std::min(units, arguments.at(rule_->count_at));
    units -= step;
    if (rule_->start_at >= 0) arguments.at(rule_->start_at) += step * rule_->unit;
    // io_getevents has a least and a greatest count.
    if (rule_->unit == kIoEventSize) arguments[2] -= step;
    if ((arguments.at(rule_->count_at) -= step) == 0) parts_.pop_front();
  }
}

void UnfinishedCall::read_timeout() {
  constexpr std::uint64_t kHasArgument = 1 << 3;
  constexpr std::uint64_t kIsAbsoluteOrRegistered = 1 << 5 | 1 << 6;
  constexpr std::uint64_t kTimeoutInArgument = 16;
  if (rule_->timeout == kNone) return;
  const std::uint64_t argument = call_.arguments.at(rule_->timeout_at);
  if (rule_->timeout == kMilliseconds && static_cast<int>(argument) >= 0) timeout_ = static_cast<int>(argument) / 1e3;
  if (rule_->timeout == kTimespec) timeout_ = time_at(thread_, argument, 1e-9);
  if (rule_->timeout == kRingArgument &&
      (call_.arguments[3] & (kHasArgument | kIsAbsoluteOrRegistered)) == kHasArgument)
    timeout_ = time_at(thread_, peek(thread_, argument + kTimeoutInArgument).value_or(0), 1e-9);
}

SystemCall UnfinishedCall::next(std::uint64_t stack) {
  if (questions_.empty()) return done_ > 0 ? parts_.front() : call_;
  // A function may use 128 bytes below its stack. A signal's frame would overwrite what lies beyond those.
  answer_at_ = (stack - 128 - sizeof(timeval) - sizeof stack) / 16 * 16;
  const std::uint64_t size_at = answer_at_ + sizeof(timeval);
  request(PTRACE_POKEDATA, thread_, size_at, sizeof(timeval));
  return {SYS_getsockopt,
          {call_.arguments[0], SOL_SOCKET, static_cast<std::uint64_t>(questions_.back()), answer_at_, size_at}};
}

void UnfinishedCall::take_answer(long result) {
  const int question = questions_.back();
  questions_.pop_back();
  if (question != SO_TYPE) {
    const std::optional<Seconds> timeout = result == 0 ? time_at(thread_, answer_at_, 1e-6) : std::nullopt;
    if (timeout > 0) timeout_ = timeout;
    return;
  }
  // A datagram may simply be short, and sendmmsg may have sent half a message into a stream.
  const bool is_stream = result == 0 && static_cast<int>(peek(thread_, answer_at_).value_or(0)) == SOCK_STREAM;
  may_go_on_ = rule_->waits == kIfWaitAll ? is_stream : call_.number != SYS_sendmmsg || !is_stream;
  is_finished_ = done_ > 0 && !may_go_on_;
}

void UnfinishedCall::take(long result, Seconds now) {
  if (!questions_.empty()) return take_answer(result);
  if (means_interrupted(result)) {
    is_finished_ = is_overdue(now);
    const bool is_local_connect = call_.number == SYS_connect &&
                                  static_cast<sa_family_t>(peek(thread_, call_.arguments[1]).value_or(0)) == AF_UNIX;
    if (is_finished_) error_ = is_local_connect ? -EAGAIN : rule_->timed_out;
  } else if (result <= 0 || rule_->waits == kNever) {
    // A connection that the first call began is still being made.
    error_ = result == -EALREADY && call_.number == SYS_connect ? -EINPROGRESS : result;
    is_finished_ = true;
  } else {
    const bool is_first_part = done_ == 0;
    if (is_first_part) cut_into_parts();
    count_as_done(result);
    is_finished_ = parts_.empty() || (is_first_part && !(may_go_on_ && waits_for_all()));
    // Some sockets begin their timeout again with each part.
    if (rule_->timeout != kTimespec) began_ = now;
  }
}

}  // namespace memninja
