// One traced thread. It is told what to aim for and each stop that it comes to, and makes the requests that follow.

#pragma once

#include <deque>
#include <memory>

#include "call_batch.hpp"
#include "sleep_time.hpp"
#include "unfinished_call.hpp"

namespace memninja {

/// Whether the kernel tells the tracer which call a stopped thread makes, as it does from Linux 5.3 on.
bool can_see_calls(pid_t thread);

/// All methods are for the tracer's thread, and none of them waits.
class Tracee {
 public:
  enum class Goal {
    kStand,
    kRunTraced,  ///< It stops at each system call.
    kLeave,      ///< It is detached, once it has finished a call that a stop has cut short.
    kLeaveNow,
  };

  /// For a thread that has been attached and is about to stop. `options` are those that it has.
  Tracee(pid_t id, long options, std::optional<SleepTime> sleep = {}) : id_(id), options_(options), sleep_(sleep) {}

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] long options() const { return options_; }
  /// It must be stopped. Returns false if it is gone.
  bool add_options(long options);

  [[nodiscard]] bool stands() const { return state_ == State::kStanding || state_ == State::kCalling; }
  /// A main thread that has exited stays attached, without a stop, until the other threads have ended.
  [[nodiscard]] bool is_zombie() const { return state_ == State::kZombie; }
  [[nodiscard]] bool is_gone() const { return state_ == State::kGone; }
  /// Whether it may need `pursue` although it comes to no stop.
  [[nodiscard]] bool needs_ticks() const { return state_ == State::kStopping || (unfinished_ && !stands()); }

  void pursue(Goal goal);
  /// For a stop other than `kEnded`. Call `pursue` afterwards.
  void take(Stop stop);
  /// Notices the two ways in which a thread can go without a word from the kernel.
  void check_presence();
  /// It must stand, and go on standing.
  void make_calls(std::shared_ptr<CallBatch> batch) { batches_.push_back(std::move(batch)); }

  // These are for `Goal::kRunTraced`.

  /// Call it at a `Stop::Kind::kCall`, before `take`. Returns the call if the thread's program is entering one.
  std::optional<SystemCall> look_at_call();
  /// The flags of clone(2), while it is in a call that starts a thread or a process.
  [[nodiscard]] std::optional<std::uint64_t> clone_flags() const { return clone_flags_; }
  /// Cancels the call that it is entering. It then stands until one of the next two methods is called.
  void intercept();
  [[nodiscard]] bool is_intercepted() const { return intercepted_.has_value(); }
  void return_from_intercepted(long result);
  void repeat_intercepted();
  /// The intercepted call, the first time that it is asked for while the thread stands.
  std::optional<SystemCall> take_intercepted();

  /// It is a child after vfork, and its parent cannot stop before it has gone.
  bool is_borrower = false;

 private:
  enum class State {
    kRunning,
    kStopping,  ///< It has been interrupted, or has refused a request and so is dying.
    kStanding,
    kCalling,  ///< It makes remote calls, and stands again afterwards.
    kZombie,
    kGone,
  };

  void set_state(State state);
  [[nodiscard]] bool must_stop() const;
  void leave_stand();
  void go_on(int signal);
  void look_for_unfinished_call();
  void take_stop_in_unfinished_call(Stop stop);
  void change_registers(const Registers& registers) const;

  pid_t id_;
  long options_;
  std::optional<SleepTime> sleep_;
  State state_ = State::kStopping;
  Seconds state_since_ = monotonic_now();
  Goal goal_ = Goal::kStand;
  bool has_stopped_before_ = false;
  bool is_under_job_control_ = false;
  std::deque<std::shared_ptr<CallBatch>> batches_;

  std::optional<UnfinishedCall> unfinished_;
  /// Its own registers, while it has others in order to finish a call.
  std::optional<Registers> own_registers_;
  bool has_entered_ = false;

  /// The call that its program is in, and since when.
  std::optional<SystemCall> call_;
  Seconds called_at_ = 0;
  std::optional<std::uint64_t> clone_flags_;
  std::optional<SystemCall> intercepted_;
  bool was_interception_taken_ = false;
};

}  // namespace memninja
