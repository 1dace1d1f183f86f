// A system call that a stop has ended too soon, and how to finish it.
//
// The kernel restarts most calls by itself. The others return a short count, or fail with EINTR; see signal(7). For
// those, the thread makes further calls until the work is done or the first call's timeout is over. Its program sees
// one call with the whole result.

#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "memninja/base/units.hpp"
#include "registers.hpp"

namespace memninja {

/// All methods are for the tracer's thread, and need the thread to be stopped.
class UnfinishedCall {
 public:
  /// Whether a stop could make a call of this number forget how long it has waited.
  static bool may_lose_timeout(long number);
  /// Nothing if the call could have given this `result` without a stop.
  static std::optional<UnfinishedCall> of(pid_t thread, const SystemCall& call, long result);

  void set_start(Seconds began) { began_ = began; }
  /// The call that the thread is to make next. It may use a little memory below the thread's `stack`.
  SystemCall next(std::uint64_t stack);
  /// Takes the result of that call.
  void take(long result, Seconds now);

  [[nodiscard]] bool is_finished() const { return is_finished_; }
  /// What the program gets if nothing more is done.
  [[nodiscard]] long result() const { return done_ > 0 ? done_ : error_; }
  /// The first call again, unless a part of it is done.
  [[nodiscard]] std::optional<SystemCall> to_repeat() const { return done_ > 0 ? std::nullopt : std::optional(call_); }
  /// From then on, `take` must be called even if that means interrupting the thread.
  [[nodiscard]] bool is_overdue(Seconds now) const {
    return questions_.empty() && timeout_ && now >= began_ + *timeout_;
  }

  struct Rule;

 private:
  UnfinishedCall(pid_t thread, const SystemCall& call, const Rule& rule) : thread_(thread), call_(call), rule_(&rule) {}

  /// Whether the call, left alone, would have gone on until all was transferred.
  [[nodiscard]] bool waits_for_all() const;
  void cut_into_parts();
  void add_parts(SystemCall model, std::uint64_t vectors, std::uint64_t count);
  void count_as_done(std::uint64_t units);
  void read_timeout();
  void take_answer(long result);

  pid_t thread_;
  SystemCall call_;
  const Rule* rule_;
  /// The options of its socket that are still to be asked for, and where the answer goes.
  std::vector<int> questions_;
  std::uint64_t answer_at_ = 0;
  /// The calls that do what is left, once a part is done.
  std::deque<SystemCall> parts_;
  long done_ = 0;
  long error_ = 0;
  Seconds began_ = 0;
  std::optional<Seconds> timeout_;
  /// False for a kind of socket on which the rest cannot be transferred by another call.
  bool may_go_on_ = true;
  bool is_finished_ = false;
};

}  // namespace memninja
