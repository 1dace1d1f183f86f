// The tracer's loop: posted work, then stops, then a tick for what comes without a stop.

#include "tracer.hpp"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "../own_children.hpp"
#include "../proc_files.hpp"
#include "memninja/base/threads.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

namespace {

constexpr Seconds kTick = 0.002;
/// While every process stands or runs as it should.
constexpr Seconds kIdleTick = 0.05;
constexpr Seconds kPatienceToClose = 1;
constexpr int kOwnTracees = __WALL | __WNOTHREAD;

/// A filter may kill its caller, so a child tries the call. The kernel answers ESRCH if no filter has stopped it.
bool does_seccomp_deny_ptrace() {
  if (kernel_field(read_kernel_file("/proc/self/status"), "Seccomp") <= 0) return false;
  // Its status may go to another thread.
  auto* has_passed = static_cast<bool*>(::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (has_passed == MAP_FAILED) return true;
  const pid_t child = ::fork();
  if (child == 0) {
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    *has_passed = !request(PTRACE_SEIZE, 0) && errno == ESRCH;
    ::_exit(0);
  }
  if (child > 0) ::waitpid(child, nullptr, 0);
  const bool is_denied = !*has_passed;
  ::munmap(has_passed, 1);
  return is_denied;
}

}  // namespace

bool start_helper_thread(std::thread& thread, std::function<void()> work) {
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &usual);
  const bool has_started = try_to_start_thread([&] { thread = std::thread(std::move(work)); });
  ::pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  return has_started;
}

// When the thread ends, the kernel detaches whatever is left, or kills it if it has been changed.
Tracer::~Tracer() {
  if (!thread_.joinable()) return;
  post([this] { closing_since_ = monotonic_now(); });
  thread_.join();
}

bool Tracer::start() {
  const std::scoped_lock lock(mutex_);
  return thread_.joinable() || start_helper_thread(thread_, [this] { run(); });
}

void Tracer::post(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(work));
  if (is_queue_filled_.exchange(true)) return;
  has_work_.notify_one();
  if (interrupter_ != nullptr) interrupter_->interrupt();
}

TracedProcess& Tracer::process(pid_t id) {
  used_.push_back(id);
  return processes_.try_emplace(id, id, [this](pid_t thread, long options) { return seize(thread, options); })
      .first->second;
}

void Tracer::run() {
  ask_for_quick_wakeups();
  if (does_seccomp_deny_ptrace()) obstacle_ = "a seccomp filter denies ptrace";
  if (system_call_instruction().empty()) obstacle_ = "memninja does not know this processor";
  Interrupter interrupter;
  if (!interrupter.works()) obstacle_ = "the system has no room for a timer";
  const auto set_interrupter = [this](Interrupter* value) {
    const std::scoped_lock lock(mutex_);
    interrupter_ = value;
  };
  set_interrupter(&interrupter);
  while (!closing_since_ || (!processes_.empty() && monotonic_now() < *closing_since_ + kPatienceToClose)) {
    if (!take_one_stop() && !is_queue_filled_) wait_for_news();
    if (is_queue_filled_) do_posted_work();
    if (monotonic_now() >= next_tick_ || closing_since_) tick();
  }
  processes_.clear();
  set_interrupter(nullptr);
}

void Tracer::do_posted_work() {
  std::unique_lock lock(mutex_);
  const auto posted = std::exchange(queue_, {});
  is_queue_filled_ = false;
  lock.unlock();
  for (const auto& work : posted) {
    work();
    for (const pid_t process : std::exchange(used_, {})) advance(process);
  }
}

void Tracer::tick() {
  for (const auto& work : std::exchange(for_next_tick_, {})) work();
  used_.clear();
  for (auto entry = processes_.begin(); entry != processes_.end();) advance((entry++)->first);
  // The parent of such a thread was killed before it could report it.
  if (std::ranges::none_of(processes_, [](const auto& entry) { return entry.second.is_cloning(false); })) {
    for (const auto& [thread, stop] : std::exchange(early_stops_, {})) ::kill(thread, SIGKILL);
  }
  // It is due before the timer comes, so that no wake-up passes without one.
  next_tick_ = monotonic_now() + kTick / 2;
}

void Tracer::advance(pid_t process) {
  const auto found = processes_.find(process);
  if (found == processes_.end()) return;
  found->second.advance(closing_since_.has_value());
  if (found->second.is_over()) processes_.erase(found);
}

void Tracer::wait_for_news() {
  const bool is_busy = !for_next_tick_.empty() || closing_since_ ||
                       std::ranges::any_of(processes_, [](const auto& entry) { return entry.second.needs_ticks(); });
  if (!processes_.empty()) {
    interrupter_->repeat_every(is_busy ? kTick : kIdleTick);
    siginfo_t info{};
    const auto wait = [&] {
      return is_queue_filled_ || ::waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT | kOwnTracees) == 0 ? 0 : errno;
    };
    if (interrupter_->run(wait) != ECHILD) return;
  }
  interrupter_->repeat_every(0);
  constexpr Seconds kLongTime = 60;
  std::unique_lock lock(mutex_);
  has_work_.wait_for(lock,
                     std::chrono::duration<Seconds>(is_busy              ? kTick
                                                    : processes_.empty() ? kLongTime
                                                                         : kIdleTick),
                     [this] { return !queue_.empty(); });
}

// PTRACE_SEIZE waits for an exec, and an exec waits until this thread has reaped those that are attached already. So
// the request is given up at the next tick.
int Tracer::seize(pid_t thread, long options) {
  // It is the vfork child of an observed process, and soon calls exec.
  if (owner_of(thread) != 0) return EAGAIN;
  interrupter_->repeat_every(kTick);
  int error = EINTR;
  for (int tries = 0; tries < 2 && error == EINTR; ++tries) {
    error = interrupter_->run([&] { return request(PTRACE_SEIZE, thread, 0, options) ? 0 : errno; });
    // It may have been given up just after it had worked.
    siginfo_t info{};
    if (error == EINTR && ::waitid(P_PID, thread, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | kOwnTracees) == 0)
      return 0;
  }
  return error == EINTR ? EAGAIN : error;
}

pid_t Tracer::owner_of(pid_t thread) {
  if (const auto same = processes_.find(thread); same != processes_.end() && same->second.find(thread) != nullptr)
    return thread;
  for (auto& [id, process] : processes_) {
    if (process.find(thread) != nullptr) return id;
  }
  return 0;
}

bool Tracer::take_one_stop() {
  siginfo_t info{};
  if (::waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | kOwnTracees) != 0 || info.si_pid == 0)
    return false;
  if (const std::optional<int> status = take_status_as_tracer(info.si_pid, info.si_code != CLD_TRAPPED))
    take(info.si_pid, Stop::from(*status));
  return true;
}

void Tracer::take(pid_t thread, Stop stop) {
  pid_t owner = owner_of(stop.kind == Stop::Kind::kExec ? event_subject(thread) : thread);
  if (stop.kind == Stop::Kind::kExec) {
    // The thread has taken the id of its process, which differs from its owner's if it was a vfork child.
    if (owner != thread && owner != 0) process(owner).forget(thread);
    process(owner = thread).start_anew();
  }
  if (owner == 0) {
    early_stops_.erase(thread);
    if (stop.kind != Stop::Kind::kEnded) early_stops_[thread] = stop;
    return;
  }
  TracedProcess& traced = process(owner);
  if (stop.kind == Stop::Kind::kNewTask) adopt_new_task(owner, *traced.find(thread));
  stop.kind == Stop::Kind::kEnded ? traced.forget(thread) : traced.take(*traced.find(thread), stop);
  for (const pid_t each : std::exchange(used_, {})) advance(each);
}

void Tracer::adopt_new_task(pid_t owner, const Tracee& parent) {
  const pid_t child = event_subject(parent.id());
  CallObserver* observer = process(owner).observer();
  if (child == 0 || observer == nullptr) return;
  const std::uint64_t flags = parent.clone_flags().value_or(0);
  const bool shares_memory = (flags & CLONE_VM) != 0;
  TracedProcess& traced = process(shares_memory ? owner : child);
  Tracee& thread = traced.adopt(child, parent.options());
  thread.is_borrower = shares_memory && (flags & CLONE_VFORK) != 0;
  if (!shares_memory) {
    traced.observe(*observer);
    observer->on_fork(owner, child);
  }
  if (const auto early = early_stops_.extract(child)) traced.take(thread, early.mapped());
}

}  // namespace memninja
