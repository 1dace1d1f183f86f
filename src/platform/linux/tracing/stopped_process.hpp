// What a thread that moves memory asks of the tracer: that a process stands still, and that it makes system calls.
// Unlike the tracer, these wait, and throw an `Error` with the reason if something cannot be done.

#pragma once

#include <vector>

#include "../proc_files.hpp"
#include "process_memory.hpp"
#include "tracer.hpp"

namespace memninja {

/// Like `obstacle_to`, for work on one process. Whatever fails because that has ended gives `kHasEnded`.
template <class Work>
std::string obstacle_in(pid_t process, Work&& work) {
  std::string obstacle = obstacle_to(work);
  return obstacle.empty() || read_stat(process).is_alive() ? obstacle : std::string(kHasEnded);
}

/// Makes a standing thread of one process, or of a fork of it, run system calls. Any number of threads may use it.
class RemoteCaller {
 public:
  RemoteCaller(Tracer& tracer, pid_t thread);

  /// Returns the kernel's result, which is a negative error number on failure.
  [[nodiscard]] long call(pid_t process, pid_t thread, const SystemCall& call) const {
    return results_of(process, thread, {call}).front();
  }
  /// The results up to the first failure. Another thread's exec can give an intercepted thread's id to a new program,
  /// so with `must_be_intercepted` the calls are made only while the interception lasts.
  [[nodiscard]] std::vector<long> results_of(pid_t process, pid_t thread, std::vector<SystemCall> calls,
                                             bool must_be_intercepted = false) const;

 private:
  Tracer* tracer_;
  std::uint64_t instruction_ = 0;
};

/// Keeps every thread of a process standing for as long as it lives. The process dies if the tracer does.
class StoppedProcess {
 public:
  StoppedProcess(Tracer& tracer, pid_t process);

  [[nodiscard]] pid_t id() const { return request_.process; }
  /// One of its threads that can make remote calls.
  [[nodiscard]] pid_t thread() const { return thread_; }
  /// What the kernel may write to during those calls, and so must stay in place.
  [[nodiscard]] Range kept() const { return kept_; }
  /// Whether its system calls are observed, since it runs from disk.
  [[nodiscard]] bool is_observed() const { return is_observed_; }
  /// Returns false if it had ended already.
  [[nodiscard]] bool kill() const;

 private:
  struct Request {
    Request(Tracer& given_tracer, pid_t given_process) : tracer(given_tracer), process(given_process) {}
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request();

    Tracer& tracer;
    pid_t process;
  };

  void choose_thread(TracedProcess& traced);

  Request request_;
  pid_t thread_ = 0;
  Range kept_;
  bool is_observed_ = false;
};

}  // namespace memninja
