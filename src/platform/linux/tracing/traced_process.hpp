// The threads of one traced process. It stands still for as long as any client asks for that. Otherwise it is detached,
// unless a client observes its system calls.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "tracee.hpp"

namespace memninja {

class TracedProcess;

/// The name of the process on which memninja tries what works.
constexpr std::string_view kTrialProcessName = "memninja-trial";

/// The obstacle that is no news.
constexpr std::string_view kHasEnded = "it has ended";

/// Sees each system call of a process and of its forks, for as long as they run that program.
class CallObserver {
 public:
  virtual ~CallObserver() = default;

  /// Whether the call that a thread is entering is to be cancelled. `on_intercepted` follows once the thread stands.
  virtual bool intercepts(pid_t process, const Tracee& thread, const SystemCall& call) = 0;
  virtual void on_intercepted(pid_t process, pid_t thread, const SystemCall& call) = 0;
  virtual void on_fork(pid_t parent, pid_t child) = 0;
  /// The process has ended, or runs another program.
  virtual void on_gone(pid_t process) = 0;
};

/// All methods are for the tracer's thread, and none of them waits.
class TracedProcess {
 public:
  /// Called once: with nothing when every thread stands, or with the reason why that cannot be.
  using Verdict = std::function<void(const std::string& obstacle)>;
  /// Attaches a thread and returns 0, or else an error number, which is EAGAIN if it is worth trying again.
  using Seize = std::function<int(pid_t thread, long options)>;

  TracedProcess(pid_t id, Seize seize);
  TracedProcess(const TracedProcess&) = delete;
  TracedProcess& operator=(const TracedProcess&) = delete;
  ~TracedProcess();

  /// Each call must be followed by one of `let_go`, whatever the verdict.
  void ask_to_stand(Verdict verdict);
  void let_go() { --requests_; }

  /// It must stand, or be new. From then on it dies if the tracer does. Returns false if it is gone.
  bool observe(CallObserver& observer);
  [[nodiscard]] CallObserver* observer() const { return observer_; }
  /// Kills it, unless its id may be another's by now, and ends the observing.
  void kill();

  [[nodiscard]] Tracee* find(pid_t thread);
  [[nodiscard]] std::map<pid_t, Tracee>& threads() { return threads_; }
  /// Whether a thread is in a call that starts a thread or a process. With `only_forks`, one with memory of its own.
  [[nodiscard]] bool is_cloning(bool only_forks) const;

  // The rest is for the `Tracer`.

  /// Attaches what is missing, has each thread pursue its goal, and gives the verdicts that are due.
  void advance(bool is_closing = false);
  void take(Tracee& thread, Stop stop);
  /// For a thread that the kernel has attached by itself.
  Tracee& adopt(pid_t thread, long options);
  /// For a thread that has ended, or has become the main thread of another program.
  void forget(pid_t thread);
  /// It has called exec, and its one thread is in that stop.
  void start_anew();

  [[nodiscard]] bool needs_ticks() const;
  [[nodiscard]] bool is_over() const { return threads_.empty() && requests_ == 0; }

 private:
  [[nodiscard]] Tracee::Goal goal_for(const Tracee& thread, bool is_closing) const;
  [[nodiscard]] bool do_all_stand() const;
  void attach_missing_threads();
  void attach(pid_t thread, std::optional<SleepTime> sleep);
  void stop_observing();

  pid_t id_;
  Seize seize_;
  std::map<pid_t, Tracee> threads_;
  /// Every thread of the process is attached.
  bool is_complete_ = false;
  int requests_ = 0;
  std::vector<Verdict> verdicts_;
  std::string obstacle_;
  CallObserver* observer_ = nullptr;
};

}  // namespace memninja
