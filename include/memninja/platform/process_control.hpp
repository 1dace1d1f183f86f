// Stops single processes and moves their memory out and back. To hold a process is to stop it, which frees a core. To
// park a held process is to move its memory out, which frees that too. To page a process is to let it run with a part
// of its memory in a file.

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "memninja/base/ids.hpp"
#include "memninja/base/machine_facts.hpp"

namespace memninja {

/// Only one thread at a time may use it, apart from `abilities`. No other method waits: each starts what it says, and
/// `state` shows how far that has come.
class ProcessControl {
 public:
  struct Hold {
    ProcessId process{};
    /// Whether to hold it even if the hold cannot be hidden from its parent.
    bool may_be_seen = false;
    /// While it stays smaller than this and starts no other process, it may be left running.
    Bytes is_harmless_below = 0;
  };

  struct State {
    /// False once a hold has turned out to be impossible.
    bool is_held = true;
    Bytes parked = 0;
    bool is_moving = false;
    /// False once no more of it can be parked, for as long as this hold lasts.
    bool can_park_more = true;
    /// Its memory could not be brought back, so it has been killed.
    bool is_lost = false;
    /// Why it cannot be held or parked; empty if only nothing is left to park.
    std::string obstacle{};
  };

  struct Paging {
    bool is_on = false;
    Bytes moved = 0;
    bool is_moving = false;
    bool can_move_more = true;
    bool is_disk_full = false;
    /// Why no more can be moved.
    std::string obstacle{};
  };

  /// Brings back and releases whatever is still held, and kills whatever is still paged.
  virtual ~ProcessControl() = default;

  /// Starts all trials, and gets ready for the first hold, so that it takes effect at once. Nothing is parked or paged
  /// before the trials are over.
  virtual void prepare() = 0;
  /// What has been seen so far. It first makes the `awaited` trial, and waits for that, unless it has been made.
  virtual Abilities abilities(Trial awaited) = 0;

  /// It takes them all at once, because the caller may lose its core to the first thread that it wakes.
  virtual void hold(const std::vector<Hold>& holds) = 0;
  /// Moves memory out until `total` is parked. It stops a `restore` that is under way.
  virtual void park(ProcessId process, Bytes total) = 0;
  virtual void restore(ProcessId process) = 0;
  /// Lets it go on, after bringing back what is parked. It is also how to forget a process that has ended.
  virtual void release(ProcessId process) = 0;
  [[nodiscard]] virtual State state(ProcessId process) = 0;

  /// Moves about `amount` more of a process to a file, from which it runs. The first call must find it not held. From
  /// then on it can be held but not parked, and so can its forks.
  virtual void page_out(ProcessId process, Bytes amount) = 0;
  [[nodiscard]] virtual Paging paging(ProcessId process) = 0;

  /// `at_once` gives it no chance to remove its temporary files.
  virtual void end(ProcessId process, bool at_once) = 0;
};

/// `on_visible_hold` hears when a hold that would outlast this process begins and ends. Any thread may call it.
std::unique_ptr<ProcessControl> make_process_control(std::function<void(ProcessId, bool)> on_visible_hold);

/// If `arguments` are those of a throwaway process for a trial, it serves as that and never returns. Each `main` that
/// makes a `ProcessControl` must call it first.
void serve_as_trial_process(std::span<const std::string> arguments);

}  // namespace memninja
