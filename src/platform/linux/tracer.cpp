// Holds processes with PTRACE_SEIZE and PTRACE_INTERRUPT; see ptrace(2).

#include "tracer.hpp"

#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "descriptor.hpp"
#include "memninja/base/format.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/system.hpp"
#include "proc_files.hpp"
#include "remote_call.hpp"

namespace memninja {

namespace {

constexpr std::chrono::microseconds kDetachInterval{500};
constexpr Seconds kReapInterval = 0.1;

/// A filter may kill its caller, so a child tries the call. The kernel answers ESRCH if no filter has stopped it.
bool passes_seccomp_filter() {
  const pid_t child = ::fork();
  if (child == 0) {
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    ::_exit(::ptrace(PTRACE_SEIZE, 0, nullptr, nullptr) != 0 && errno == ESRCH ? 0 : 1);
  }
  int status = 1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

/// Returns false if the thread has not come to a stop yet.
bool detach(pid_t thread) {
  siginfo_t info{};
  if (::ptrace(PTRACE_GETSIGINFO, thread, nullptr, &info) != 0) return false;
  // It may have stopped for a signal that came just before the interrupt, and must then still get that signal.
  const long signal = info.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_signo;
  if (signal == 0) hide_interruption(thread);
  return ::ptrace(PTRACE_DETACH, thread, nullptr, signal) == 0;
}

}  // namespace

bool is_tracing_allowed() {
  constexpr long long kCapSysPtrace = 1 << 19;
  const std::string status = read_kernel_file("/proc/self/status");
  const int scope = leading_number<int>(read_kernel_file("/proc/sys/kernel/yama/ptrace_scope"));
  const std::size_t capabilities = status.find("CapEff:\t");
  const bool is_capable =
      capabilities != std::string::npos &&
      (leading_number<long long>(std::string_view(status).substr(capabilities + 8), 16) & kCapSysPtrace) != 0;
  if (scope > 2 || (scope == 2 && !is_capable)) return false;
  return kernel_field(status, "Seccomp") <= 0 || passes_seccomp_filter();
}

std::optional<int> stop_code_of(pid_t thread) {
  siginfo_t info{};
  if (::waitid(P_PID, thread, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) return kThreadGone;
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED ? info.si_status : kThreadGone;
}

int wait_for_stop(pid_t thread, Seconds patience) {
  // A remote call takes a few microseconds, which is far less than the shortest sleep.
  constexpr Seconds kBusyWait = 100e-6;
  const Seconds began = monotonic_now();
  for (Seconds waited = 0; waited < patience; waited = monotonic_now() - began) {
    if (const std::optional<int> code = stop_code_of(thread)) return *code;
    // The kernel does not report the end of a main thread before the other threads have been reaped.
    if (waited > 10 * kBusyWait && read_stat(thread).state == 'Z') break;
    if (waited > kBusyWait) ::usleep(static_cast<useconds_t>(std::min(waited / 4 * 1e6, 1e4)));
  }
  return kThreadGone;
}

bool reap(pid_t process, pid_t thread) {
  if (stop_code_of(thread) != kThreadGone) return false;
  // The status of one of our own children belongs to whoever started it.
  if (thread != process || read_stat(process).parent != ::getpid()) ::waitpid(thread, nullptr, WNOHANG | __WALL);
  return true;
}

Tracer::Tracer() : thread_([this] { run(); }) {}

// When the thread ends, the kernel detaches it from whatever is left.
Tracer::~Tracer() {
  post([this] { is_closing_ = true; });
  thread_.join();
}

void Tracer::post(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(work));
  has_work_.notify_one();
}

void Tracer::call(const std::function<void()>& work) {
  const auto done = std::make_shared<std::promise<void>>();
  std::future<void> result = done->get_future();
  post([&work, done] {
    work();
    done->set_value();
  });
  result.get();
}

void Tracer::run() {
  ask_for_quick_wakeups();
  for (Seconds reaped_at = 0; !is_closing_;) {
    std::unique_lock lock(mutex_);
    has_work_.wait_for(lock, released_ > 0 ? kDetachInterval : std::chrono::duration<Seconds>(kReapInterval),
                       [this] { return !queue_.empty(); });
    const auto posted = std::exchange(queue_, {});
    lock.unlock();
    for (const auto& work : posted) work();
    const bool is_due = monotonic_now() > reaped_at + kReapInterval;
    if (is_due) reaped_at = monotonic_now();
    if (is_due || released_ > 0) tidy(!is_due);
  }
}

bool Tracer::seize(pid_t process) {
  Traced& traced = traced_[process];
  traced.is_released = false;
  for (const pid_t thread : numbered_entries(text("/proc/{}/task", process))) {
    if (std::ranges::find(traced.threads, thread) != traced.threads.end()) continue;
    if (::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) {
      if (errno != ESRCH && read_stat(thread).is_alive()) return false;
      continue;
    }
    traced.threads.push_back(thread);
    ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
  }
  return true;
}

std::vector<pid_t> Tracer::threads_of(pid_t process) const {
  const auto traced = traced_.find(process);
  return traced == traced_.end() ? std::vector<pid_t>() : traced->second.threads;
}

void Tracer::release(pid_t process) {
  traced_[process].is_released = true;
  ++released_;
}

void Tracer::tidy(bool released_only) {
  released_ = 0;
  for (auto entry = traced_.begin(); entry != traced_.end();) {
    const pid_t process = entry->first;
    Traced& traced = entry->second;
    if (traced.is_released || !released_only)
      std::erase_if(traced.threads,
                    [&](pid_t thread) { return (traced.is_released && detach(thread)) || reap(process, thread); });
    released_ += traced.is_released && !traced.threads.empty() ? 1 : 0;
    entry = traced.threads.empty() ? traced_.erase(entry) : std::next(entry);
  }
}

}  // namespace memninja
