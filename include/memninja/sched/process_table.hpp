// One record for each process of the build: what was measured, what is expected, and its state.

#pragma once

#include <map>
#include <span>
#include <vector>

#include "memninja/sched/forecast.hpp"

namespace memninja {

enum class ProcessState {
  kRunning,    ///< None of its memory is parked. A paged process runs too.
  kHeld,       ///< It stands still, and its memory stays where it is. Some or all of that may be parked.
  kParking,    ///< It stands still, and its memory moves out until `parking_goal` is parked.
  kRestoring,  ///< It stands still, and its memory moves back in.
  kEnding,     ///< Its job is being ended. It runs so that it can go, and never yields again.
};

struct Process {
  ProcessUsage usage{};
  RunningJob* job = nullptr;
  /// Less for one that was seen earlier.
  std::uint64_t birth = 0;
  /// It is empty until the process is large.
  std::string program{};
  ProcessForecast forecast{};
  bool is_large = false;
  /// How much of a core it wants, by how often it has lately been seen runnable.
  double demand = 0;
  /// When it last made progress, and its processor time and size then.
  Seconds last_progress = 0;
  Seconds cpu_mark = 0;
  Bytes size_mark = 0;
  /// It went to the back of the line at this time.
  Seconds demoted = 0;
  /// Why it should run or not, by the last decision.
  Reason reason = Reason::kFits;

  // Only `ProcessTable` changes these.
  ProcessState state = ProcessState::kRunning;
  Seconds held_since = 0;
  Bytes parking_goal = 0;
  /// Its memory has been told to move since it was last measured.
  bool has_unmeasured_order = false;
  bool was_reported_held = false;
  bool is_seen = true;

  [[nodiscard]] bool is_held() const { return state != ProcessState::kRunning && state != ProcessState::kEnding; }
  [[nodiscard]] bool is_compiler() const { return usage.role == Role::kCompiler; }
  /// A large process that does the work itself, unlike a driver or a shell.
  [[nodiscard]] bool is_worker() const { return is_large && !usage.has_children; }
  [[nodiscard]] bool can_yield() const {
    return usage.role != Role::kConsole && usage.can_hold && state != ProcessState::kEnding;
  }
  [[nodiscard]] bool should_run() const {
    return reason == Reason::kFits || reason == Reason::kFirstInLine || reason == Reason::kTurn;
  }
  [[nodiscard]] bool is_whole() const {
    return usage.parked == 0 && !has_unmeasured_order && (!usage.is_moving || usage.is_paging_out);
  }
  [[nodiscard]] ProcessId group() const { return usage.group ? usage.group : usage.id; }
};

class ProcessTable {
 public:
  explicit ProcessTable(const Policy& policy) : policy_(policy) {}

  /// Takes in all processes that there are now, and updates their `jobs`.
  void observe(Seconds now, std::span<const ProcessUsage> usage, RunningJobs& jobs);
  void forget(JobId job);
  /// The job's estimate has been replaced.
  void forget_forecasts(RunningJob& job);

  /// The one way to change a state. It throws `std::logic_error` for a change that must never happen.
  void transition(Process& process, ProcessState to, Bytes parking_goal = 0);
  /// For what changes no state by itself: `kPage` and `kWait`.
  void order(Action action, Reason reason, const Process& process, Bytes needed);
  void end_job_of(const Process& process, Reason reason, Bytes needed);
  /// Sets the time and the free memory that the next changes carry.
  void begin_decision(Seconds now, Bytes budget);

  [[nodiscard]] std::map<ProcessId, Process>& processes() { return processes_; }
  [[nodiscard]] const ProgramPeaks& peaks() const { return peaks_; }
  [[nodiscard]] Bytes resident() const { return resident_; }
  /// When a large process last made progress or ended, or memory last moved.
  [[nodiscard]] Seconds last_progress() const { return last_progress_; }
  /// In bytes a second, as measured.
  [[nodiscard]] double parking_speed() const { return parking_speed_; }

  /// What the governor is to do, and what the reports are to show. The caller takes them out.
  std::vector<Decision> actions;
  std::vector<Decision> events;

 private:
  void update(Process& process, const ProcessUsage& usage, Seconds elapsed);
  void retire(const Process& process);
  void report_hold(Process& process);
  [[nodiscard]] Decision decision(Action action, Reason reason, const Process& process, Bytes needed) const;

  Policy policy_;
  std::map<ProcessId, Process> processes_;
  ProgramPeaks peaks_;
  std::uint64_t births_ = 0;
  Seconds now_ = 0;
  Seconds observed_at_ = 0;
  Bytes resident_ = 0;
  Bytes budget_ = 0;
  Seconds last_progress_ = 0;
  double parking_speed_ = kGiB;
};

}  // namespace memninja
