// Every number that the scheduler decides by. `bench/sweep` shows what each one is worth.

#pragma once

#include <algorithm>

#include "memninja/base/units.hpp"

namespace memninja {

struct Policy {
  /// The brake is this share of the limit below it, which covers steady growth that is noticed late.
  double headroom = 0.03;
  /// It is lower by the same amount again, kept within these bounds. That covers a burst of huge pages while busy cores
  /// keep the governor waiting.
  Bytes least_headroom = 16 * kMiB;
  Bytes largest_burst = 64 * kMiB;
  /// The budget is this share below the brake, so that parking starts before anything has to stop for it.
  double parking_lead = 0.025;
  /// A held process goes on only if it leaves this share of the budget free, or it would soon be held again.
  double resume_margin = 0.03;
  /// A process with a profile runs only if it fits for as long as parking this share of the budget would take.
  double lookahead = 1;
  /// A process that is smaller than this is held only by the brake.
  Bytes small_process = 4 * kMiB;
  /// Jobs that are shorter than this keep ninja's order.
  Seconds short_job = 1;

  /// When no running process has made progress for this long, they may be waiting for a held one.
  Seconds standstill = 2;
  /// How long a process that is no compiler is held at a time, and how long any turn lasts.
  Seconds turn = 1;
  /// How long a compiler is held at a time while another kind of process runs, which may spin waiting for it.
  Seconds longest_hold = 300;
  /// How long a build waits in all for other programs to give memory back.
  Seconds patience = 120;
  /// How long a lone compiler may do nothing but read its own code back. The kernel would let that go on for ever.
  Seconds longest_thrashing = 20;
  /// A paged process moves this share of the room out at a time, beyond what does not fit.
  double paging_step = 0.04;
  /// A paged process is given up when it is this many times the limit, or has hardly advanced for this long.
  double runaway = 4;
  Seconds longest_paging_stall = 180;
  /// No job runs more often than this in one build.
  int most_runs = 4;

  [[nodiscard]] Bytes headroom_under(Bytes limit) const {
    const Bytes share = scaled(limit, headroom);
    return std::min({share + std::clamp(share, least_headroom, largest_burst), limit / 4, 2 * kGiB});
  }
  [[nodiscard]] Bytes lead_under(Bytes limit) const { return std::min(scaled(limit, parking_lead), 2 * kGiB); }
};

}  // namespace memninja
