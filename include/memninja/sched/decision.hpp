// What the scheduler decides, and why.

#pragma once

#include "memninja/base/ids.hpp"
#include "memninja/base/units.hpp"

namespace memninja {

enum class Action {
  kStart,     ///< A job, with `width` processes side by side if that is more than 1.
  kWait,      ///< A job has a slot but no memory.
  kHold,      ///< A process.
  kPark,      ///< A held process, until `needed` of it is parked.
  kRestore,   ///< A parked process. It stays held.
  kRelease,   ///< A held process.
  kPage,      ///< A process, until `needed` more of it is in its file.
  kAnnounce,  ///< A job needs more than there is. The reason says whether it can run from disk.
  kEnd,       ///< A job.
  kRetry,     ///< A job that has ended goes back into the queue.
  kGiveUp,    ///< A job that has ended does not.
};

enum class Reason {
  kFits,
  kFirstInLine,
  kTurn,
  kNoRoom,
  kNoCore,
  kNoSlot,
  kFiles,
  kBrake,
  kAlone,
  kOthersHold,
  kTooBig,
  kFromDisk,
  kRunaway,
  kDiskFull,
  kStalled,
  kOutOfRuns,
};

struct Decision {
  Action action;
  Reason reason;
  JobId job;
  ProcessId process{};
  Bytes needed = 0;
  Bytes available = 0;
  int width = 1;
};

}  // namespace memninja
