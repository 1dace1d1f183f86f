// `Pager` on ptrace(2). Threads are only ever left standing in the stop that PTRACE_INTERRUPT causes, because remote
// calls work from there. From any other stop, a thread that is to stand still is interrupted and goes on to that one.

#include "pager.hpp"

#include <linux/sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <set>

#include "memninja/base/diagnostics.hpp"
#include "memninja/base/format.hpp"
#include "memninja/platform/system.hpp"
#include "paged_memory.hpp"
#include "parkable_memory.hpp"
#include "proc_files.hpp"
#include "tracer.hpp"

namespace memninja {

namespace {

/// The `Tracer` may still be letting go of the process.
constexpr Seconds kPatienceToAttach = 1;

/// Interrupts the waits of the thread that made it every few milliseconds, so that the thread sees new orders.
class WaitInterrupter {
 public:
  WaitInterrupter() {
    struct sigaction action {};
    action.sa_handler = [](int) {};
    ::sigaction(SIGRTMIN, &action, nullptr);
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGRTMIN);
    ::pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGRTMIN;
    event._sigev_un._tid = static_cast<pid_t>(::syscall(SYS_gettid));
    constexpr itimerspec kEvery{{0, 2'000'000}, {0, 2'000'000}};
    works_ = ::timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0 && ::timer_settime(timer_, 0, &kEvery, nullptr) == 0;
  }
  WaitInterrupter(const WaitInterrupter&) = delete;
  WaitInterrupter& operator=(const WaitInterrupter&) = delete;
  ~WaitInterrupter() {
    if (works_) ::timer_delete(timer_);
  }

  [[nodiscard]] bool works() const { return works_; }

 private:
  timer_t timer_{};
  bool works_ = false;
};

/// What PTRACE_GET_SYSCALL_INFO gives at the entry of a call. Not every C library declares it.
struct CallInfo {
  static constexpr int kRequest = 0x420E;
  static constexpr std::uint8_t kEntry = 1;

  std::uint8_t stop = 0;
  std::uint32_t architecture = 0;
  std::array<std::uint64_t, 2> pointers{};
  SystemCall call{};

  /// Its architecture is 0 if the thread is gone, and before Linux 5.3.
  static CallInfo of(pid_t thread) {
    CallInfo info;
    ::syscall(SYS_ptrace, kRequest, thread, sizeof info, &info);
    return info;
  }
};

/// The flags of clone(2), if the call starts a thread or a process.
std::optional<std::uint64_t> clone_flags_of(pid_t thread, const SystemCall& call) {
  constexpr long kClone3 = 435;
  std::uint64_t flags = call.arguments[0];
  switch (call.number) {
#ifdef SYS_fork
    case SYS_fork: return 0;
    case SYS_vfork: return CLONE_VM | CLONE_VFORK;
#endif
    case kClone3: read_remote(thread, {{flags, flags + sizeof flags}}, &flags); return flags;
    case SYS_clone: return flags;
    default: return std::nullopt;
  }
}

class TracingPager final : public Pager {
 public:
  TracingPager(pid_t process, Bytes amount)
      : orders_{{process, {.amount = amount}}},
        thread_([this, process](const std::stop_token& stop) { run(process, stop); }) {}

  std::optional<ProcessControl::Paging> state(pid_t process) override {
    const std::scoped_lock lock(mutex_);
    const auto order = orders_.find(process);
    if (order == orders_.end()) return std::nullopt;
    ProcessControl::Paging state = order->second.state;
    state.is_moving = order->second.amount > 0;
    // A refusal is told once.
    if (has_ended_) orders_.erase(order);
    return state;
  }

  bool is_over() override {
    const std::scoped_lock lock(mutex_);
    return has_ended_ && orders_.empty();
  }

  bool page_out(pid_t process, Bytes amount) override {
    return change_order(process, [&](Order& order) { order.amount = amount; });
  }
  bool hold(pid_t process, bool on) override {
    return change_order(process, [&](Order& order) { order.is_held = on; });
  }

 private:
  /// What other threads ask of one process, and what they are told.
  struct Order {
    Bytes amount = 0;
    bool is_held = false;
    ProcessControl::Paging state{};
  };

  struct Thread {
    /// The process whose memory it uses.
    pid_t owner = 0;
    /// It is a child after vfork, and its parent cannot stop before it has gone.
    bool is_borrower = false;
    bool is_standing = false;
    /// It has been interrupted, and has not stopped since.
    bool is_stopping = true;
    std::optional<std::uint64_t> clone_flags{};
    std::optional<SystemCall> intercepted{};
  };

  template <class Change>
  bool change_order(pid_t process, Change&& change) {
    const std::scoped_lock lock(mutex_);
    const auto order = orders_.find(process);
    if (has_ended_ || order == orders_.end()) return false;
    change(order->second);
    return true;
  }

  void run(pid_t process, const std::stop_token& stop) {
    ask_for_quick_wakeups();
    const WaitInterrupter interrupter;
    if (interrupter.works() && attach(process)) {
      while (!threads_.empty() && !stop.stop_requested()) {
        follow_orders();
        take_event();
      }
    } else {
      diagnose("process {} cannot be paged", process);
      for (const auto& [id, thread] : threads_) hide_interruption(id);
      change_order(process, [](Order& order) { order = {.state = {.can_move_more = false}}; });
    }
    // Freeing a large file takes time, which no other thread may have to wait for.
    file_.reset();
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
  }

  /// Returns false if a thread refuses or takes too long.
  bool stop_every_thread(pid_t process) {
    for (const Seconds began = monotonic_now(); monotonic_now() < began + kPatienceToAttach;) {
      const bool had_stopped = !threads_.empty() && stands_still(process);
      bool is_complete = true;
      for (const pid_t id : numbered_entries(text("/proc/{}/task", process))) {
        if (threads_.contains(id)) continue;
        is_complete = false;
        if (::ptrace(PTRACE_SEIZE, id, nullptr, nullptr) != 0) continue;
        ::ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
        threads_[id] = {process};
      }
      if (had_stopped && is_complete && read_stat(process).threads == std::ssize(threads_)) return true;
      take_event();
    }
    return false;
  }

  bool attach(pid_t process) {
    stopping_ = {process};
    if (!stop_every_thread(process) || !is_native(process) || !is_safe_to_move(process)) return false;
    architecture_ = CallInfo::of(process).architecture;
    auto caller = RemoteCaller::find(process, [](const auto& work) { work(); });
    if (architecture_ == 0 || !caller || !file_.emplace().is_open()) return false;
    constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                              PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    for (const auto& [id, thread] : threads_) ::ptrace(PTRACE_SETOPTIONS, id, nullptr, kOptions);
    memories_.try_emplace(process, *file_, std::move(*caller));
    return change_order(process, [](Order& order) { order.state.is_on = true; });
  }

  [[nodiscard]] bool stands_still(pid_t process) const {
    return std::ranges::all_of(threads_, [&](const auto& entry) {
      // A main thread that has exited stays a zombie while the others go on.
      const auto& [id, thread] = entry;
      return thread.owner != process || thread.is_standing || (id == process && read_stat(id).state == 'Z');
    });
  }

  [[nodiscard]] PagedMemory::Stopped stopped(pid_t thread) const {
    const bool may_have_forked = std::ranges::any_of(
        threads_, [](const auto& entry) { return (entry.second.clone_flags.value_or(CLONE_VM) & CLONE_VM) == 0; });
    return {thread, memories_.size() == 1 && !may_have_forked};
  }

  [[nodiscard]] bool must_stand(const Thread& thread) const {
    return stopping_.contains(thread.owner) && !thread.is_borrower;
  }

  void follow_orders() {
    std::unique_lock lock(mutex_);
    const std::map<pid_t, Order> orders = orders_;
    lock.unlock();
    stopping_.clear();
    for (const auto& [process, order] : orders) {
      const bool moves_now = order.amount > 0 && stands_still(process);
      if (moves_now) move_out(process, order.amount);
      if (order.is_held || (order.amount > 0 && !moves_now)) stopping_.insert(process);
    }
    for (auto& [id, thread] : threads_) {
      if (thread.is_standing && !must_stand(thread)) {
        // A stop by Ctrl-Z lasts until the process is continued.
        // SIGCONT may have come during a remote call, so the kernel is asked which stop this is.
        siginfo_t info{};
        const bool is_group_stop = ::ptrace(PTRACE_GETSIGINFO, id, nullptr, &info) == 0 && info.si_signo != SIGTRAP;
        thread.is_standing = false;
        hide_interruption(id);
        ::ptrace(is_group_stop ? PTRACE_LISTEN : PTRACE_SYSCALL, id, nullptr, nullptr);
      } else if (!thread.is_standing && must_stand(thread) && !std::exchange(thread.is_stopping, true)) {
        ::ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
      }
    }
  }

  void move_out(pid_t process, Bytes amount) {
    std::vector<Range> kept;
    pid_t caller = 0;
    for (const auto& [id, thread] : threads_) {
      if (thread.owner != process || !thread.is_standing) continue;
      kept.push_back(rseq_area_of(id));
      caller = id;
    }
    PagedMemory& memory = memories_.at(process);
    const PagedMemory::Result result = memory.move_out(stopped(caller), amount, kept);
    if (result == PagedMemory::Result::kDamaged) ::kill(process, SIGKILL);
    change_order(process, [&](Order& order) {
      order.amount = 0;
      order.state = {true, memory.moved(), false, result == PagedMemory::Result::kMoved,
                     result == PagedMemory::Result::kDiskFull};
    });
  }

  /// Waits a few milliseconds at most.
  void take_event() {
    constexpr int kOwnTracees = __WALL | __WNOTHREAD;
    siginfo_t info{};
    if (::waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT | kOwnTracees) != 0) {
      if (errno != ECHILD) return;
      // If the process is our own child, another thread of ours may have collected its status.
      while (!threads_.empty()) forget(threads_.begin()->first);
      ::usleep(100);
      return;
    }
    const pid_t id = info.si_pid;
    if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
      reap(static_cast<pid_t>(kernel_field(read_process_file(id, "status"), "Tgid")), id);
      return forget(id);
    }
    if (::waitid(P_PID, id, &info, WSTOPPED | WNOHANG | kOwnTracees) != 0 || info.si_pid == 0) return;
    if (threads_.contains(id)) return take_stop(id, info.si_status);
    // A new thread may stop before its parent has reported it.
    early_stops_[id] = info.si_status;
  }

  void take_stop(pid_t id, int code) {
    Thread& thread = threads_.at(id);
    thread.is_stopping = false;
    thread.is_standing = false;
    long signal = 0;
    switch (code >> 8) {
      case PTRACE_EVENT_STOP:
        thread.is_standing = true;
        if (thread.intercepted) carry_out_call(id, thread);
        return;
      case PTRACE_EVENT_EXEC: return let_go_after_exec(id);
      case PTRACE_EVENT_CLONE:
      case PTRACE_EVENT_FORK:
      case PTRACE_EVENT_VFORK: adopt_child(id, thread); break;
      default:
        if (code == (SIGTRAP | 0x80)) {
          inspect_call(id, thread);
        } else {
          // A traced thread wakes even for a signal that it ignores.
          hide_interruption(id);
          signal = code;
        }
    }
    thread.is_stopping = thread.intercepted || must_stand(thread);
    if (thread.is_stopping) ::ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
    ::ptrace(PTRACE_SYSCALL, id, nullptr, signal);
  }

  void inspect_call(pid_t id, Thread& thread) {
    const CallInfo info = CallInfo::of(id);
    thread.clone_flags.reset();
    if (info.stop != CallInfo::kEntry) return;
    thread.clone_flags = clone_flags_of(id, info.call);
    // The numbers of 32-bit calls differ, and the calls of an untraced child could not be seen.
    if (info.architecture != architecture_ || (thread.clone_flags.value_or(0) & CLONE_UNTRACED) != 0) {
      ::kill(thread.owner, SIGKILL);
    } else if (memories_.at(thread.owner).intercepts(info.call)) {
      thread.intercepted = info.call;
      cancel_call(id);
    }
  }

  void carry_out_call(pid_t id, Thread& thread) {
    const auto result = memories_.at(thread.owner).carry_out(stopped(id), *std::exchange(thread.intercepted, {}));
    if (result) {
      set_call_result(id, *result);
    } else {
      ::kill(thread.owner, SIGKILL);
    }
  }

  static pid_t event_subject(pid_t id) {
    unsigned long subject = 0;
    ::ptrace(PTRACE_GETEVENTMSG, id, nullptr, &subject);
    return static_cast<pid_t>(subject);
  }

  void adopt_child(pid_t id, const Thread& parent) {
    const pid_t child = event_subject(id);
    if (child == 0 || stop_code_of(child) == kThreadGone) return;
    const std::uint64_t flags = parent.clone_flags.value_or(0);
    const bool shares_memory = (flags & CLONE_VM) != 0;
    threads_[child] = {shares_memory ? parent.owner : child, (flags & CLONE_VFORK) != 0};
    if (!shares_memory) {
      if (!memories_.try_emplace(child, memories_.at(parent.owner)).first->second.reread_mappings(child))
        ::kill(child, SIGKILL);
      const std::scoped_lock lock(mutex_);
      orders_[child].state.is_on = true;
    }
    if (const auto early = early_stops_.extract(child)) take_stop(child, early.mapped());
  }

  void let_go_after_exec(pid_t id) {
    // The thread that calls exec takes the id of the main thread.
    const pid_t former_id = event_subject(id);
    ::ptrace(PTRACE_DETACH, id, nullptr, nullptr);
    forget(former_id);
    forget(id);
  }

  void forget(pid_t id) {
    early_stops_.erase(id);
    const auto gone = threads_.extract(id);
    if (!gone || memories_.empty()) return;
    const pid_t owner = gone.mapped().owner;
    if (std::ranges::any_of(threads_, [&](const auto& entry) { return entry.second.owner == owner; })) return;
    memories_.erase(owner);
    const std::scoped_lock lock(mutex_);
    orders_.erase(owner);
  }

  std::mutex mutex_;
  std::map<pid_t, Order> orders_;
  bool has_ended_ = false;

  // These belong to `thread_`.
  std::optional<PagingFile> file_;
  std::map<pid_t, PagedMemory> memories_;
  std::map<pid_t, Thread> threads_;
  std::map<pid_t, int> early_stops_;
  /// The processes that are to stand still.
  std::set<pid_t> stopping_;
  std::uint32_t architecture_ = 0;

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Pager> make_pager(pid_t process, Bytes amount) {
  return std::make_unique<TracingPager>(process, amount);
}

}  // namespace memninja
