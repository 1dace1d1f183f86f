#pragma once

#include <span>
#include <variant>

#include "memninja/base/ids.hpp"
#include "memninja/sched/estimate.hpp"

namespace memninja {

/// No job runs more often than this in one build.
constexpr int kMaxRuns = 4;

/// How freely a job may be paused and evicted, from never to first.
enum class JobClass { kConsole, kCommand, kCompiler };

struct JobSpec {
  JobClass job_class = JobClass::kCommand;
  /// Jobs of one family are alike, so each says something about the others.
  FamilyId family{0};
  PoolId pool{};
  Estimate estimate{};
  /// The longest chain of work that waits for this job.
  Seconds chain_after = 0;
  /// Breaks ties: lower goes first.
  std::uint32_t order = 0;
};

/// The memory that this build's jobs may hold, all together, given what everything else holds right now.
struct MemoryView {
  Bytes budget = kUnlimited;          ///< What to plan with.
  Bytes ceiling = kUnlimited;         ///< Where the kernel would act, or the user's figure if that is lower.
  Bytes kernel_ceiling = kUnlimited;  ///< Where the kernel would act.
  Bytes limit = kUnlimited;           ///< The kernel's limit itself.
  Bytes promised = 0;                 ///< Growth that other builds expect, within `budget`.
  Seconds thrashed_for = 0;
  bool can_swap = false;
  bool rival_running = false;  ///< Another build runs jobs in the same memory.
  bool outranked = false;      ///< One such build has the older job, so this one gives way.
  bool rival_queued = false;   ///< Another build has waited for memory for longer.
};

struct JobUsage {
  JobId job;
  Bytes bytes = 0;
  /// It runs a build of its own, which looks after that memory and must not be held up.
  bool hosts_build = false;
};

enum class Outcome {
  kSucceeded,
  kSucceededCheaply,  ///< From a compiler cache, so its memory says nothing about its siblings.
  kFailed,            ///< For a reason that no retry cures.
  kKilled,            ///< By the kernel, earlyoom or a sandbox.
  kRefused,           ///< An allocation failed.
  kEvicted,           ///< On the scheduler's own decision.
  kNotStarted,        ///< The system had no room for another process.
};

namespace event {

/// Ids are handed out in order, from 0.
struct Planned {
  JobId job;
  JobSpec spec;
};
struct Ready {
  JobId job;
};
struct Dropped {
  JobId job;
};
struct Ended {
  JobId job;
  Outcome outcome;
};
/// Fresh readings. Only this event starts, pauses or evicts jobs.
struct Poll {
  MemoryView memory;
  std::span<const JobUsage> usage;
  /// How many more jobs may start now, by `-l`, the jobserver or `-k`.
  int may_start;
};

}  // namespace event

using Event = std::variant<event::Planned, event::Ready, event::Dropped, event::Ended, event::Poll>;

enum class Action { kStart, kWait, kPause, kResume, kEvict, kRetry, kGiveUp };

enum class Reason {
  kFits,            ///< Start, resume: there is room.
  kNothingRunning,  ///< Start, resume: something must run.
  kAlone,           ///< Start, wait, retry: it is to run with nothing beside it.
  kNoRoom,          ///< Wait, pause, evict: the budget is used up.
  kRoomForElder,    ///< Pause: a job that is nearer its peak needs the room.
  kHeldTooLong,     ///< Evict: its memory has sat idle for longer than a restart costs.
  kFasterNarrow,    ///< Start: fewer threads finish the build sooner.
  kTooBig,          ///< Start, evict, retry, give up: it does not fit even alone.
  kThrashing,       ///< Evict: the kernel keeps dropping pages that are in use.
  kOthersHold,      ///< Wait, pause: other programs or builds hold the memory.
  kOutOfRuns,       ///< Give up: killed every time.
  kRequeued,        ///< Retry: it goes back into the queue.
};

struct Decision {
  Action action;
  JobId job;
  Reason reason;
  int threads = 1;
  Bytes needed = 0;
  Bytes available = 0;
};

}  // namespace memninja
