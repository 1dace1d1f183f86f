// Attaching is a race, since threads come and go meanwhile. It is won only when all attached threads stand, and the
// kernel counts no others.

#include "traced_process.hpp"

#include <linux/sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "../own_children.hpp"
#include "../proc_files.hpp"
#include "memninja/base/format.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

constexpr long kUsualOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
constexpr long kObservingOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;

/// Empty if there is none.
std::string_view reason_to_leave_alone(const ProcessStat& stat) {
  // LeakSanitizer attaches to its own program at a moment that cannot be foreseen, and fails if another tracer is
  // there. It reserves at least this much, whether it is linked alone or with AddressSanitizer, statically or not.
  constexpr std::uint64_t kReservedBySanitizers = 2ULL << 40;
  if (!stat.is_alive()) return kHasEnded;
  if (stat.address_space >= kReservedBySanitizers && stat.name != kTrialProcessName)
    return "it reserves terabytes as a sanitizer does, whose check for leaks needs ptrace for itself";
  return stat.stack_start > 0 && stat.stack_start <= UINT32_MAX ? "it is a 32-bit program" : "";
}

std::string describe_refusal(pid_t thread, int error) {
  if (kernel_field(read_process_file(thread, "status"), "TracerPid") > 0) return "another program traces it";
  const int scope = kernel_number<int>(read_kernel_file("/proc/sys/kernel/yama/ptrace_scope")).value_or(0);
  return text("ptrace failed with '{}'{}", std::generic_category().message(error),
              scope > 0 && error == EPERM ? text(", and Yama's ptrace_scope is {}", scope) : "");
}

}  // namespace

TracedProcess::TracedProcess(pid_t id, Seize seize) : id_(id), seize_(std::move(seize)) { note_tracing(id_, true); }

TracedProcess::~TracedProcess() { note_tracing(id_, false); }

void TracedProcess::ask_to_stand(Verdict verdict) {
  if (requests_++ == 0) obstacle_.clear();
  verdicts_.push_back(std::move(verdict));
}

bool TracedProcess::observe(CallObserver& observer) {
  observer_ = &observer;
  is_complete_ = true;
  return !threads_.empty() && std::ranges::all_of(threads_, [](auto& entry) {
    return entry.second.is_zombie() || entry.second.add_options(kObservingOptions);
  });
}

void TracedProcess::stop_observing() {
  if (CallObserver* observer = std::exchange(observer_, nullptr)) observer->on_gone(id_);
}

void TracedProcess::kill() {
  for (const auto& [id, thread] : threads_) ::kill(id, SIGKILL);
  stop_observing();
}

Tracee* TracedProcess::find(pid_t thread) {
  const auto found = threads_.find(thread);
  return found == threads_.end() ? nullptr : &found->second;
}

bool TracedProcess::is_cloning(bool only_forks) const {
  return std::ranges::any_of(threads_, [&](const auto& entry) {
    const auto flags = entry.second.clone_flags();
    return flags && !(only_forks && (*flags & CLONE_VM) != 0);
  });
}

Tracee::Goal TracedProcess::goal_for(const Tracee& thread, bool is_closing) const {
  if (requests_ > 0 && obstacle_.empty() && !thread.is_borrower) return Tracee::Goal::kStand;
  return observer_ != nullptr ? Tracee::Goal::kRunTraced : is_closing ? Tracee::Goal::kLeaveNow : Tracee::Goal::kLeave;
}

bool TracedProcess::do_all_stand() const {
  return std::ranges::all_of(threads_,
                             [](const auto& entry) { return entry.second.stands() || entry.second.is_zombie(); });
}

bool TracedProcess::needs_ticks() const {
  return (requests_ > 0 && obstacle_.empty() && !is_complete_) ||
         std::ranges::any_of(threads_, [](const auto& entry) { return entry.second.needs_ticks(); });
}

void TracedProcess::advance(bool is_closing) {
  if (requests_ > 0 && obstacle_.empty() && !is_complete_) attach_missing_threads();
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    Tracee& thread = (entry++)->second;
    if (const auto call = observer_ != nullptr ? thread.take_intercepted() : std::nullopt)
      observer_->on_intercepted(id_, thread.id(), *call);
    thread.pursue(goal_for(thread, is_closing));
    if (!thread.is_gone()) continue;
    is_complete_ = false;
    forget(thread.id());
  }
  if (obstacle_.empty() && (verdicts_.empty() || !is_complete_ || !do_all_stand())) return;
  for (const Verdict& verdict : std::exchange(verdicts_, {})) verdict(obstacle_);
}

void TracedProcess::attach_missing_threads() {
  // A thread that waits for a disk or for a vfork child may take any time to stop, and others may start meanwhile.
  const bool have_all_stopped = !threads_.empty() && do_all_stand();
  const ProcessStat stat = read_stat(id_);
  if (have_all_stopped) {
    for (auto& [id, thread] : threads_) thread.check_presence();
    const auto attached = std::ranges::count_if(threads_, [](const auto& entry) { return !entry.second.is_gone(); });
    // A zombie cannot be attached, and runs no more.
    is_complete_ = stat.is_alive() && stat.threads == attached + (stat.state == 'Z' && !threads_.contains(id_) ? 1 : 0);
    if (is_complete_) return;
  }
  if (threads_.empty()) obstacle_ = reason_to_leave_alone(stat);
  if (!obstacle_.empty()) return;

  std::vector<std::pair<pid_t, std::optional<SleepTime>>> missing;
  for (const pid_t id : stat.threads == 1 ? std::vector{id_} : numbered_entries(text("/proc/{}/task", id_))) {
    const bool may_sleep = threads_.empty() && (stat.threads > 1 || stat.state == 'S');
    if (!threads_.contains(id)) missing.emplace_back(id, may_sleep ? SleepTime::of(id) : std::nullopt);
  }
  // The newest come first, since one of them may be about to start another and end.
  for (auto entry = missing.rbegin(); entry != missing.rend() && obstacle_.empty(); ++entry)
    attach(entry->first, entry->second);
}

void TracedProcess::attach(pid_t thread, std::optional<SleepTime> sleep) {
  const int error = seize_(thread, kUsualOptions);
  if (error == EAGAIN || error == ESRCH) return;
  if (error != 0) {
    const ProcessStat stat = read_stat(thread);
    // The kernel attaches the forks of an observed process before their parent reports them.
    const bool is_ours = kernel_field(read_process_file(thread, "status"), "TracerPid") == ::syscall(SYS_gettid);
    if (stat.is_alive() && stat.state != 'Z' && !is_ours) obstacle_ = describe_refusal(thread, error);
    return;
  }
  if (sleep && !sleep->confirm()) sleep.reset();
  if (request(PTRACE_INTERRUPT, thread)) {
    threads_.try_emplace(thread, thread, kUsualOptions, sleep);
  } else if (request(PTRACE_INTERRUPT, id_)) {
    // It has called exec meanwhile, and so has the id of its process now.
    adopt(id_, kUsualOptions);
  }
}

void TracedProcess::take(Tracee& thread, Stop stop) {
  if (stop.kind == Stop::Kind::kCall && observer_ != nullptr) {
    const std::optional<SystemCall> call = thread.look_at_call();
    if (call && observer_->intercepts(id_, thread, *call)) thread.intercept();
  }
  thread.take(stop);
}

Tracee& TracedProcess::adopt(pid_t thread, long options) {
  return threads_.insert_or_assign(thread, Tracee(thread, options)).first->second;
}

void TracedProcess::forget(pid_t thread) {
  if (threads_.erase(thread) == 0 || !threads_.empty()) return;
  if (is_complete_) obstacle_ = kHasEnded;
  is_complete_ = false;
  stop_observing();
}

void TracedProcess::start_anew() {
  threads_.clear();
  is_complete_ = false;
  stop_observing();
  adopt(id_, 0).add_options(kUsualOptions);
}

}  // namespace memninja
