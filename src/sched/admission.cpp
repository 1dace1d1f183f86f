// The part of `JobTable` that starts jobs. A compile needs little room to start, since its processes can be held and
// parked later. Any other command waits until its whole peak fits, since it should never have to yield.

#include <algorithm>
#include <utility>

#include "memninja/sched/job_table.hpp"

namespace memninja {

int JobTable::startable() { return static_cast<int>(std::min<std::size_t>(slots_ - running_.size(), queue_.size())); }

Bytes JobTable::expected_peak(const JobSpec& spec) const {
  const Family& family = families_[spec.family];
  const Bytes own = std::max(spec.estimate.curve.peak(), spec.estimate.at_least);
  return spec.estimate.basis >= Basis::kOtherFlags || family.count == 0 ? own
                                                                        : std::max(own, family.peaks / family.count);
}

Bytes JobTable::expected() const {
  Bytes sum = 0;
  for (const auto& [id, job] : running_) sum += std::max(job.size, job.only_starts_jobs ? 0 : expected_peak(*job.spec));
  return sum;
}

Bytes JobTable::room_to_start(const JobSpec& spec) const {
  if (spec.job_class != JobClass::kCompiler) return expected_peak(spec);
  const std::vector<Stage>& stages = spec.estimate.stages;
  if (parks(spec)) return std::min(expected_peak(spec), policy_.least_burst);
  return stages.empty() ? expected_peak(spec) : std::max(stages.front().curve.peak(), spec.estimate.at_least);
}

Bytes JobTable::room_for_new_jobs() const {
  if (!policy_.follows(MemoryRule::kRoomToStart)) return kUnlimited;
  Bytes room = memory_.budget - memory_.promised - load_.planned;
  for (const auto& [id, job] : running_)
    room -= job.only_starts_jobs ? 0 : std::max<Bytes>(room_to_start(*job.spec) - job.peak, 0);
  return load_.is_braking ? std::min<Bytes>(room, -1) : room;
}

std::optional<Reason> JobTable::reason_to_wait(const Job& job, Bytes room, Seconds now) const {
  const bool fits = room_to_start(job.spec) <= room && (parks(job.spec) || load_.held == 0);
  if (running_.empty()) {
    // Something must run. Where it could not be parked again, it first waits a while for an older build.
    const bool has_patience = !waiting_ || now - waiting_since_ < policy_.patience;
    return fits || parks(job.spec) || !memory_.has_older_build || !has_patience ? std::nullopt
                                                                                : std::optional(Reason::kOthersHold);
  }
  if (job.is_alone || (running_.size() == 1 && jobs_[running_.begin()->first.value].is_alone)) return Reason::kAlone;
  return !fits ? Reason::kNoRoom : job.spec.job_class == JobClass::kCompiler ? load_.backlog : std::nullopt;
}

std::optional<Reason> JobTable::reason_to_hold_build_tools() const {
  // Something must run.
  const bool has_work = std::ranges::any_of(
      running_, [](const auto& entry) { return entry.second.size > 0 && !entry.second.only_starts_jobs; });
  if (!has_work || !policy_.follows(MemoryRule::kHoldBuildTools)) return std::nullopt;
  return room_for_new_jobs() < policy_.least_burst ? Reason::kNoRoom : load_.backlog;
}

bool JobTable::is_critical(const JobSpec& spec) const {
  const Seconds work = spec.estimate.work();
  return policy_.follows(MemoryRule::kCriticalPath) && parks(spec) && work >= policy_.short_job &&
         work + spec.time_after > work_left_ / slots_ / 2;
}

// With a long queue, no slot would be idle before the job is over.
int JobTable::width_for(const Job& job) {
  const bool is_safe = !job.is_serial && (parks(job.spec) || (job.spec.is_plain && !load_.was_short && job.runs == 0));
  const bool pays =
      (std::cmp_less(queue_.size(), slots_) || is_critical(job.spec)) && policy_.follows(MemoryRule::kWiden);
  return is_safe && pays ? std::min(job.spec.spare_width, slots_) : 1;
}

std::vector<Decision> JobTable::start_jobs(Seconds now, int allowed) {
  std::vector<Decision> decisions;
  waiting_count_ = 0;
  int left = std::min(allowed, startable());
  for (Bytes room = left > 0 ? room_for_new_jobs() : 0; left > 0; --left) {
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
