// The interface between the builder and whatever runs its commands.

#pragma once

#include <string>

#include "memninja/plan/plan.hpp"
#include "memninja/platform/exit_status.hpp"

namespace memninja {

struct CommandResult {
  ExitStatus status{};
  std::string output{};
  /// Set if it failed because it does not fit: what to tell the user.
  std::string memory_advice{};
  /// It was ended from outside, or failed while the kernel killed something, which a wrapper's status would hide.
  bool may_be_cut_short = false;
};

/// Decides when a plan's commands run, and runs them.
class Runner {
 public:
  /// The files and the output around each command.
  class Client {
   public:
    virtual ~Client() = default;
    /// The edge is about to run, perhaps not for the first time. Returns its command.
    virtual const std::string& begin(EdgeId edge) = 0;
    /// Its run was cut short, so what it wrote must go.
    virtual void discard(EdgeId edge) = 0;
    /// It ended as if by Ctrl-C, which stops the build without a report.
    virtual void abandon(EdgeId edge) = 0;
    /// It is over for good.
    virtual void finish(EdgeId edge, CommandResult result) = 0;
  };

  enum class State { kBusy, kIdle, kInterrupted, kOutputClosed };

  virtual ~Runner() = default;

  virtual void update(const Plan::Changes& changes) = 0;
  /// Starts what may start, and waits a little for something to end. `kIdle` means that nothing runs or will.
  virtual State step(Client& client, bool may_start) = 0;
  /// Ends all running commands without a word to the client.
  virtual void abort() = 0;
  /// What to tell the user at the end; empty if memory was never short.
  virtual std::string summary() = 0;
};

}  // namespace memninja
