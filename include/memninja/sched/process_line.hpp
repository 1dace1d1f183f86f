// Decides which processes run, which are held and which are parked.
//
// The processes stand in one line. Compilers stand behind all others, in the order of the work that their profiles put
// after them, and otherwise by age. Each runs if it fits beside those before it. When those that should run need the
// room, the last in line is parked. A compiler that does not fit even alone is paged.
//
// The invariant: the first in line always runs, and a held process gets a turn when the others make no progress. The
// first stops only while parking makes room for it, and while it is another build's or another program's turn.

#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "memninja/sched/decision.hpp"
#include "memninja/sched/forecast.hpp"
#include "memninja/sched/policy.hpp"

namespace memninja {

class ProcessLine {
 public:
  /// What is true of the build as a whole.
  struct Conditions {
    MemoryView memory{};
    int cores = 1;
    /// The job slots that no job has.
    int idle_slots = 0;
    /// What the running jobs may peak at together.
    Bytes expected = 0;
  };

  struct Summary {
    Bytes resident = 0;
    Bytes parked = 0;
    /// The most that those that run or cannot be parked are expected to hold soon.
    Bytes planned = 0;
    /// How many large processes are held for memory, and how many of those are parked.
    int held = 0;
    int parked_processes = 0;
    /// How many processes of widened jobs could use an idle slot.
    int extra_processes = 0;
    bool is_braking = false;
    bool is_paging = false;
    /// Whether any process is held, for whatever reason.
    bool holds_any = false;
  };

  explicit ProcessLine(const Policy& policy) : policy_(policy), patience_left_(policy.patience) {}

  /// Takes in all processes that there are now, and updates their `jobs`.
  void observe(Seconds now, std::span<const ProcessUsage> usage, RunningJobs& jobs);
  /// Appends what is to change.
  void decide(const Conditions& conditions, std::vector<Decision>& decisions);
  void forget(JobId job);

  [[nodiscard]] const Summary& summary() const { return summary_; }
  /// Whether memory has been short, or was expected to be, at any time in this build.
  [[nodiscard]] bool was_short() const { return was_short_; }
  /// When this build's processes last all stood still.
  [[nodiscard]] Seconds last_standstill() const { return last_standstill_; }
  /// Whether other programs have taken much memory since the build began, and it may still wait for them.
  [[nodiscard]] bool expects_memory_back(const MemoryView& memory) const;

 private:
  struct Process {
    ProcessUsage usage{};
    RunningJob* job = nullptr;
    std::string program{};
    std::uint64_t birth = 0;
    ProcessForecast forecast{};
    Seconds last_progress = 0;
    /// Its processor time and size at `last_progress`.
    Seconds cpu_mark = 0;
    Bytes size_mark = 0;
    /// It went to the back of the line at this time.
    Seconds demoted = 0;
    std::optional<Seconds> held_since{};
    Bytes parking_goal = 0;
    bool is_restoring = false;
    bool is_large = false;
    bool is_seen = true;

    // These hold for one decision.
    bool should_run = true;
    Reason reason = Reason::kFits;

    [[nodiscard]] bool is_worker() const { return is_large && !usage.has_children; }
    [[nodiscard]] bool can_yield() const { return usage.role != Role::kConsole && usage.can_hold; }
    [[nodiscard]] bool needs_core() const { return usage.role == Role::kCompiler && is_worker(); }
  };

  /// What has been given to the processes that stand further ahead in the line, and what is left.
  struct Allotment {
    Outlook booked{};
    int cores_left = 0;
    int slots_left = 0;
    std::set<const RunningJob*> compiling_jobs{};

    /// Whether another compiler of the same job runs already.
    [[nodiscard]] bool is_extra(const Process& process) const {
      return process.needs_core() && compiling_jobs.contains(process.job);
    }
    [[nodiscard]] bool needs_slot(const Process& process) const { return is_extra(process) && process.job->is_widened; }
  };

  void update(Process& process, const ProcessUsage& usage, Seconds elapsed);
  void retire(const Process& process);

  void watch_for_standstill();
  void pass_turn();
  void line_up();
  void choose_who_runs();
  [[nodiscard]] bool has_room(const Process& process, const Outlook& added, const Outlook& booked) const;
  [[nodiscard]] Reason reason_for(const Process& process, const Outlook& added, const Allotment& allotment) const;
  /// Whether its memory is taken back by parking it, and not by ending its job.
  [[nodiscard]] bool parks(const Process& process) const {
    return conditions_.memory.can_park && !process.usage.refuses_parking;
  }
  [[nodiscard]] bool can_be_moved(const Process& process) const;
  [[nodiscard]] Seconds horizon() const;
  [[nodiscard]] Outlook outlook_of(const Process& process, Seconds horizon) const;
  /// Both return how much memory is on its way out, the second including what is `leaving` already.
  Bytes park_from_the_back();
  Bytes end_jobs_from_the_back(Bytes leaving);
  /// Whether paging is about to make room for the first in line without stopping it.
  [[nodiscard]] bool first_awaits_paging() const;
  [[nodiscard]] bool first_may_pass_brake(Bytes leaving) const;
  void watch_lone_process();
  /// Returns whether a process is paged or about to be.
  bool page_what_does_not_fit(bool first_is_alone);
  void watch_paged_process(const Process& process);
  void give_up(const Process& process, Reason reason);
  [[nodiscard]] bool passes_brake(const Process& process, bool first_may_pass) const;
  /// Whether it is held, and is large or made progress until then.
  [[nodiscard]] bool was_at_work(const Process& process) const;
  void stop_and_start(bool first_may_pass);
  void stop(Process& process);
  void let_run(Process& process);
  void emit(Action action, Reason reason, const Process& process, Bytes needed);
  void summarise();

  /// The brake under the kernel's limit alone. A lone process may pass the user's figure.
  [[nodiscard]] Bytes room_for_lone_process() const {
    return conditions_.memory.ceiling - policy_.headroom_under(conditions_.memory.limit);
  }
  [[nodiscard]] Bytes in_use() const { return summary_.resident + conditions_.memory.unseen; }

  Policy policy_;
  std::map<ProcessId, Process> processes_;
  ProgramPeaks peaks_;
  std::uint64_t births_ = 0;
  Seconds now_ = 0;
  Seconds elapsed_ = 0;
  Summary summary_;
  bool was_short_ = false;

  ProcessId turn_;
  Seconds turn_left_ = 0;
  Seconds last_progress_ = 0;
  Seconds last_standstill_ = 0;
  std::optional<Seconds> braking_since_;
  Bytes least_foreign_ = kUnlimited;
  Seconds patience_left_;
  bool waits_for_others_ = false;
  /// What is left free for the page cache, because the kernel has thrashed.
  Bytes thrash_reserve_ = 0;
  Seconds thrash_answered_ = 0;

  // These hold for one decision.
  Conditions conditions_;
  std::vector<Decision>* decisions_ = nullptr;
  std::vector<Process*> line_;
  /// Null if no process is large, or if it is not this build's turn.
  Process* first_ = nullptr;
};

}  // namespace memninja
