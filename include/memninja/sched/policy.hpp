// Every rule and number that the controller decides by. `scripts/check-rules` shows that a test fails without each
// rule, and `bench/sweep` what the numbers are worth.

#pragma once

#include <algorithm>
#include <optional>

#include "memninja/base/units.hpp"

namespace memninja {

enum class MemoryRule {
  kLongestJobFirst,   ///< Jobs start in the order of their longest chain.
  kWiden,             ///< nvcc may compile its architectures side by side.
  kCriticalPath,      ///< A job that the build would wait for is widened, and gets slots before other jobs.
  kRoomToStart,       ///< A job starts only if there is room for it.
  kHoldBuildTools,    ///< make is held while memninja itself would start no job.
  kOrderByRole,       ///< Compilers yield before other processes.
  kOrderByChain,      ///< The compiler with the least work after it yields first.
  kPagedFirst,        ///< A paged process cannot be parked, so it goes before those that can.
  kPipes,             ///< Processes that feed each other run and yield together.
  kLookahead,         ///< A process is held early if its profile shows that it will not fit.
  kGuessPeak,         ///< Without parking, a process is expected to peak as its siblings did.
  kResumeMargin,      ///< A held process goes on only if it leaves some room.
  kSlotLimit,         ///< When memory is short, no more compilers run than there are job slots.
  kCoreLimit,         ///< When memory is short, no more compilers run than keep the real cores busy.
  kIdleSlots,         ///< The extra processes of a widened job run only on idle slots.
  kSerialRetry,       ///< A job that was killed runs one process at a time.
  kFileLimit,         ///< While temporary files in memory pile up, one job is finished at a time.
  kPark,              ///< Room is made by parking,
  kEnd,               ///< or else by ending a compile,
  kPage,              ///< and last by paging.
  kBrake,             ///< Processes stop while room is being made.
  kEarlyBrake,        ///< The brake comes sooner when the governor has had to wait for a core.
  kPacedReleases,     ///< Near the brake, held processes go on one at a time.
  kTurnAtStandstill,  ///< A held process gets a turn when the others make no progress.
  kRegularTurns,      ///< No process is held for long beside one that may be waiting for it.
  kRoomForCode,       ///< Thrashing lowers the budget.
  kDyingMemory,       ///< What a killed process still holds is not put down to other programs.
  kWaitForOthers,     ///< A process that cannot be paged waits for memory that other programs have taken.
  kOlderBuildFirst,   ///< Among builds, the one with the oldest job goes first.
  kGiveUpPaging,      ///< A paged process is given up if it runs away, stalls or fills the disk.
  kAvoidGroupKill,    ///< A process is ended just before the kernel would kill the whole container.
  kGiveUpThrashing,   ///< A compile that only thrashes is ended.
};

struct Policy {
  /// The brake is this share of the limit below it, which covers steady growth that is noticed late. A paged process
  /// moves out this much more than it must.
  double headroom = 0.03;
  /// The brake is lower by the same amount again, kept within these bounds. That covers a burst of huge pages while
  /// busy cores keep the governor waiting. A compile needs the first of them free to start.
  Bytes least_burst = 16 * kMiB;
  Bytes largest_burst = 64 * kMiB;
  /// The budget is this share below the brake, so that parking starts before anything has to stop for it. A held
  /// process must leave as much free again, or it would soon be held once more.
  double parking_lead = 0.025;
  /// Neither of those two distances is ever more.
  Bytes largest_margin = 2 * kGiB;
  /// A smaller process is held only by the brake, and a smaller change is no news.
  Bytes small_process = 4 * kMiB;
  /// Two runs of one process differ by this share. A larger share of anything is notable.
  double tolerance = 0.125;
  /// Shorter jobs keep ninja's order.
  Seconds short_job = 1;

  /// What one core can fault in each second, as huge pages that another job has just freed.
  Bytes fastest_growth = 10 * kGiB;
  /// Quick checks of the kernel's total come within these bounds, and samples of every process no sooner than the
  /// third.
  Seconds shortest_check = 0.002;
  Seconds longest_check = 0.1;
  Seconds shortest_sample = 0.01;
  /// The shares of a core that samples take: at least, and at most while memory does not move.
  double idle_share = 0.004;
  double busy_share = 0.08;
  /// A hold may wait for a core this often: to see the need, to decide, and on the thread that carries it out.
  double waits_before_hold = 3;

  /// A process that polls for a lock uses less of a core than this.
  double least_progress = 0.05;
  /// When no running process has made progress for this long, they may be waiting for a held one.
  Seconds standstill = 2;
  /// How long a process that is no compiler is held at a time, and how long any turn lasts.
  Seconds turn = 1;
  /// How long a compiler is held at a time while another kind of process runs, which may spin waiting for it.
  Seconds longest_hold = 300;
  /// How long a process takes to remove its temporary files, and the kernel to free a large one.
  Seconds time_to_die = 0.3;
  /// How long a build waits in all for other programs to give memory back.
  Seconds patience = 120;
  /// How long a lone compiler may do nothing but read its own code back. The kernel would let that go on for ever.
  Seconds longest_thrashing = 20;
  /// A paged process is given up when it is this many times the limit, or has hardly advanced for this long.
  double runaway = 4;
  Seconds longest_paging_stall = 180;
  /// No job runs more often than this in one build.
  int most_runs = 4;

  /// For tests and benchmarks: a rule that is not followed, and its default.
  static inline std::optional<MemoryRule> usually_without{};
  std::optional<MemoryRule> without = usually_without;

  [[nodiscard]] bool follows(MemoryRule rule) const { return without != rule; }
  [[nodiscard]] Bytes headroom_under(Bytes limit) const {
    const Bytes share = scaled(limit, headroom);
    return std::min(
        {share + std::clamp(share, least_burst, largest_burst), scaled(limit, 2 * tolerance), largest_margin});
  }
  [[nodiscard]] Bytes lead_under(Bytes limit) const { return std::min(scaled(limit, parking_lead), largest_margin); }
};

}  // namespace memninja
