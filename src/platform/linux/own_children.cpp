// Takes the statuses of this process's children, traced or not.

#include "own_children.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <mutex>

#include "proc_files.hpp"

namespace memninja {

namespace {

std::mutex children_mutex;
/// The traced processes, and whether `reap_child` has asked for each.
std::map<pid_t, bool> traced_processes;
std::map<pid_t, int> kept_statuses;

}  // namespace

std::optional<int> reap_child(pid_t child) {
  const std::scoped_lock lock(children_mutex);
  if (const auto kept = kept_statuses.extract(child)) return kept.mapped();
  if (const auto traced = traced_processes.find(child); traced != traced_processes.end()) {
    traced->second = true;
    return std::nullopt;
  }
  int status = W_EXITCODE(1, 0);
  return ::waitpid(child, &status, WNOHANG) == 0 ? std::nullopt : std::optional(status);
}

void note_tracing(pid_t process, bool on) {
  const std::scoped_lock lock(children_mutex);
  if (on) {
    traced_processes.try_emplace(process);
  } else if (const auto traced = traced_processes.extract(process); traced && traced.mapped()) {
    ::kill(::getpid(), SIGCHLD);
  }
}

// A thread that was in a stop may have been killed since. Its end is then left for the next call.
std::optional<int> take_status_as_tracer(pid_t thread, bool may_have_ended) {
  constexpr int kOptions = WNOHANG | __WALL | __WNOTHREAD;
  if (siginfo_t info{}; !may_have_ended) {
    if (::waitid(P_PID, thread, &info, WSTOPPED | kOptions) != 0 || info.si_pid == 0) return std::nullopt;
    return W_STOPCODE(info.si_status);
  }
  const bool is_own_child = read_stat(thread).parent == ::getpid();
  const std::scoped_lock lock(children_mutex);
  int status = 0;
  if (::waitpid(thread, &status, kOptions) <= 0) return std::nullopt;
  if (is_own_child && traced_processes.contains(thread) && !WIFSTOPPED(status)) {
    kept_statuses[thread] = status;
    ::kill(::getpid(), SIGCHLD);
  }
  return status;
}

}  // namespace memninja
