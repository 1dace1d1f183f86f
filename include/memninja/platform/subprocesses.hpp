#pragma once

#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "memninja/base/ids.hpp"
#include "memninja/platform/exit_status.hpp"
#include "memninja/platform/guardian.hpp"

namespace memninja {

/// The running commands, and the loop that waits for them and for signals.
class Subprocesses {
 public:
  struct Exit {
    JobId job;
    ExitStatus status;
    std::string output;
  };
  /// What the user asked for with a signal.
  enum class Request { kNone, kSuspend, kInterrupt, kOutputClosed };

  explicit Subprocesses(Guardian& guardian);
  Subprocesses(const Subprocesses&) = delete;
  Subprocesses& operator=(const Subprocesses&) = delete;
  ~Subprocesses();

  std::error_code start(JobId job, const std::string& command, bool console);
  /// The id of the job's shell; 0 once it has ended.
  [[nodiscard]] int process_of(JobId job) const;

  // `members` are the job's processes as last seen. Those that have left its group are signalled one by one.
  void pause(JobId job, std::span<const int> members);
  void resume(JobId job);
  /// Asks the job to end, so that it can remove its temporary files, and kills it if it has not within `grace`.
  void terminate(JobId job, std::span<const int> members, Seconds grace);

  /// Returns when a job has ended, a request has come or `timeout` has passed. A job is over when its shell has
  /// exited and its output has closed.
  std::vector<Exit> wait(Seconds timeout);
  Request take_request();

  /// Stops the jobs and this process, as Ctrl-Z would, and returns when it is continued.
  void suspend();
  /// Passes on the signal that interrupted the build, or SIGTERM, and waits until all jobs have ended.
  void interrupt_all();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

/// Unlike `Subprocesses::pause`, this may be called from any thread. `Subprocesses::resume` undoes it.
void stop_process_group(int group);

}  // namespace memninja
