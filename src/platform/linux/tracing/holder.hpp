// Holds processes with ptrace, which their parents cannot see, or else with SIGSTOP where that may be seen.

#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "memninja/platform/process_control.hpp"
#include "tracer.hpp"
#include "trials.hpp"

namespace memninja {

/// Any thread may call its methods, and none of them waits.
class Holder {
 public:
  Holder(Tracer& tracer, Trials& trials, std::function<void(ProcessId, bool)> on_visible_hold)
      : tracer_(tracer), trials_(trials), on_visible_hold_(std::move(on_visible_hold)) {}
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder();

  // As in `ProcessControl`.
  void hold(const std::vector<ProcessControl::Hold>& holds);
  void release(pid_t process);
  /// Sets `is_held`, and the obstacle if the process could not be attached.
  void add_to_state(pid_t process, ProcessControl::State& state);
  /// It is no longer stopped again when a signal continues it.
  void note_ending(pid_t process);

 private:
  struct Held {
    enum class Way {
      kNotYet,
      kWatched,  ///< It is small, asleep and childless, so it is left alone for as long as it does not grow or fork.
      kTraced,
      kSignalled,
      kNone,  ///< It cannot be held, or has been released.
    };

    ProcessControl::Hold hold{};
    // The tracer's thread writes these two under the lock.
    Way way = Way::kNotYet;
    std::string obstacle{};
    bool is_ending = false;
    /// For the tracer's thread: whether it has asked the process to stand.
    bool has_asked = false;
  };
  using HeldPointer = std::shared_ptr<Held>;

  // These run on the tracer's thread, or on the caller's if there is none.
  void begin(const HeldPointer& held);
  void watch(const HeldPointer& held, Bytes most);
  void trace(const HeldPointer& held);
  void fall_back(Held& held, const std::string& obstacle);
  void end(Held& held);
  void set_way(Held& held, Held::Way way, const std::string& obstacle = {});

  Tracer& tracer_;
  Trials& trials_;
  std::function<void(ProcessId, bool)> on_visible_hold_;
  std::mutex mutex_;
  std::map<pid_t, HeldPointer> held_;
  bool has_posted_ = false;
  int watched_ = 0;
};

}  // namespace memninja
