// The part of `Scheduler` that starts jobs. A compile needs little room to start, since its processes can be held and
// parked later. Any other command waits until its whole peak fits, since it should never have to yield.

#include <algorithm>
#include <utility>

#include "memninja/sched/scheduler.hpp"

namespace memninja {

int Scheduler::startable() { return static_cast<int>(std::min<std::size_t>(slots_ - running_.size(), queue_.size())); }

Bytes Scheduler::expected_peak(const JobSpec& spec) const {
  const Family& family = families_[spec.family];
  const Bytes own = std::max(spec.estimate.curve.peak(), spec.estimate.at_least);
  return spec.estimate.basis >= Basis::kOtherFlags || family.count == 0 ? own
                                                                        : std::max(own, family.peaks / family.count);
}

Bytes Scheduler::room_to_start(const JobSpec& spec) const {
  if (spec.job_class != JobClass::kCompiler) return expected_peak(spec);
  const std::vector<Stage>& stages = spec.estimate.stages;
  if (parks(spec)) return std::min(expected_peak(spec), policy_.least_headroom);
  return stages.empty() ? expected_peak(spec) : std::max(stages.front().curve.peak(), spec.estimate.at_least);
}

std::optional<Reason> Scheduler::reason_to_wait(const Job& job, Bytes room, Seconds now) const {
  const ProcessLine::Summary& processes = line_.summary();
  const bool fits =
      room_to_start(job.spec) <= room && !processes.is_braking && (parks(job.spec) || processes.held == 0);
  if (running_.empty()) {
    // Something must run. Where it could not be parked again, it first waits a while for an older build.
    const bool has_patience = !waiting_ || now - waiting_since_ < policy_.patience;
    return fits || parks(job.spec) || !memory_.has_older_build || !has_patience ? std::nullopt
                                                                                : std::optional(Reason::kOthersHold);
  }
  if (job.is_alone || (running_.size() == 1 && jobs_[running_.begin()->first.value].is_alone)) return Reason::kAlone;
  return fits ? std::nullopt : std::optional(Reason::kNoRoom);
}

// With a long queue, no slot would be idle before the job is over.
int Scheduler::width_for(const Job& job) {
  const bool is_safe =
      !job.is_serial && (parks(job.spec) || (job.spec.is_plain && !line_.was_short() && job.runs == 0));
  return is_safe && queue_.size() < static_cast<std::size_t>(slots_) ? std::min(job.spec.spare_width, slots_) : 1;
}

std::vector<Decision> Scheduler::start_jobs(Seconds now, int allowed) {
  std::vector<Decision> decisions;
  waiting_count_ = 0;
  int left = std::min(allowed, startable());
  if (left <= 0) return decisions;
  Bytes room = memory_.budget - memory_.promised - line_.summary().planned;
  for (const auto& [id, job] : running_) room -= std::max<Bytes>(room_to_start(*job.spec) - job.peak, 0);

  for (; left > 0; --left) {
    const JobId id = queue_.next();
    const Job& job = jobs_[id.value];
    const Bytes needed = room_to_start(job.spec);
    if (const std::optional<Reason> reason = reason_to_wait(job, room, now)) {
      waiting_count_ = left;
      if (std::exchange(waiting_, id) == id) break;
      waiting_since_ = now;
      decisions.push_back({Action::kWait, *reason, id, {}, needed, room});
      break;
    }
    waiting_ = {};
    queue_.take(id);
    const int width = width_for(job);
    run(now, id).is_widened = width > 1;
    decisions.push_back({Action::kStart, Reason::kFits, id, {}, needed, room, width});
    room -= needed;
  }
  return decisions;
}

}  // namespace memninja
