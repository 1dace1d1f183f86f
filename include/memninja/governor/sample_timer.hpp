#pragma once

#include "memninja/base/units.hpp"

namespace memninja {

/// How long `jobs` may go unwatched without using up `room`.
Seconds time_to_take(Bytes room, int jobs);

/// Decides how often to look at memory. A glance at the kernel's total is cheap, and comes often enough that jobs
/// could not use up the room between two. A sample of every job is dear, and comes when the total has moved or when
/// it would cost no more than a fixed share of a core.
class SampleTimer {
 public:
  [[nodiscard]] Seconds next_glance() const { return next_glance_; }
  /// What the jobs may still take, as of the last glance.
  [[nodiscard]] Bytes room() const { return room_; }
  /// `free` is the room under the kernel's tightest limit. Returns whether a sample is due.
  bool glance(Seconds now, Bytes free, int jobs);
  /// Whether, as of the last glance, the jobs could use up the room before a sample is acted on.
  [[nodiscard]] bool is_urgent() const { return is_urgent_; }
  /// Whether they could do so while a job's end is written to the disk and the terminal, if those are slow.
  [[nodiscard]] bool is_tight() const;
  /// `room` is what the jobs may still take; the user's figure can make that less than `free`.
  void sampled(Seconds now, Bytes free, Bytes room, int jobs, bool is_short);
  /// The processor time of the last sample and of the decisions on it.
  void charge(Seconds cost) { cost_ = cost_ == 0 ? cost : (3 * cost_ + cost) / 4; }
  /// The decisions on the last sample have been carried out.
  void acted(Seconds now);
  /// Jobs have come or gone, so the next glance may be needed sooner.
  void replan(Seconds now, int jobs);

 private:
  [[nodiscard]] Seconds sample_interval(int jobs) const;

  Seconds next_glance_ = 0;
  Seconds sampled_at_ = -1e9;
  Seconds cost_ = 0;
  /// When the last glance was due, and the longest that it has lately taken from there to acting on a sample.
  Seconds due_at_ = 0;
  Seconds delay_ = 0;
  /// The most that use has been seen to rise in a second.
  Bytes fastest_rise_ = 0;
  Bytes sampled_free_ = 0;
  Bytes sampled_room_ = 0;
  Bytes room_ = 0;
  bool is_urgent_ = false;
  bool is_short_ = false;
};

}  // namespace memninja
