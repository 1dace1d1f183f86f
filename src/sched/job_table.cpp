// The life of a job in the table, apart from its admission.

#include "memninja/sched/job_table.hpp"

#include <algorithm>
#include <utility>

namespace memninja {

JobId JobTable::add(JobSpec spec) {
  families_.reach(spec.family);
  const JobId id = JobId::at(jobs_.size());
  work_left_ += spec.estimate.work();
  jobs_.push_back({std::move(spec)});
  announce_if_oversized(id, 0);
  return id;
}

void JobTable::drop(JobId id) {
  Job& job = jobs_[id.value];
  if (!std::exchange(job.is_done, true)) work_left_ -= job.spec.estimate.work();
}

void JobTable::announce_if_oversized(JobId id, Bytes reached) {
  Job& job = jobs_[id.value];
  // This is what a process can have once this build's other jobs and other builds have made way.
  const Bytes room = memory_.limit - memory_.foreign - policy_.headroom_under(memory_.limit);
  const Bytes needed = std::max(job.spec.estimate.largest_process(), reached);
  if (job.is_oversized || (reached == 0 && (needed <= room || memory_.can_swap))) return;
  job.is_oversized = true;
  const bool can_be_paged =
      reached > 0 || (memory_.can_park && memory_.can_page && job.spec.job_class == JobClass::kCompiler &&
                      needed <= scaled(memory_.limit, policy_.runaway));
  // What fails only in the headroom may well fit.
  if (can_be_paged || needed > room + policy_.headroom_under(memory_.limit) / 2)
    announcements_.push_back({Action::kAnnounce,
                              can_be_paged ? Reason::kFromDisk : Reason::kTooBig,
                              id,
                              {},
                              needed,
                              reached > 0 ? std::min(room, reached) : room});
}

std::vector<Decision> JobTable::take_announcements() {
  for (const auto& [id, job] : running_) {
    if (job.is_paged) announce_if_oversized(id, job.largest_process);
  }
  return std::exchange(announcements_, {});
}

ReadyQueue::Entry JobTable::queue_entry(JobId id) const {
  const Job& job = jobs_[id.value];
  const JobSpec& spec = job.spec;
  const Estimate& estimate = spec.estimate;
  const bool is_short = estimate.curve.duration < policy_.short_job;
  const Seconds chain = estimate.curve.duration + spec.time_after;
  // With one slot, no order is faster than ninja's.
  const bool is_urgent = slots_ > 1 && chain >= policy_.short_job && policy_.follows(MemoryRule::kLongestJobFirst);
  // A job that may fail for its size should do so before the others have taken hours.
  constexpr Seconds kMostUrgent = 1e9;
  return {id,
          spec.pool,
          spec.commands_after,
          spec.order,
          job.is_oversized ? kMostUrgent
          : is_urgent      ? chain
                           : 0,
          is_short,
          is_short && spec.job_class != JobClass::kCompiler,
          job.is_alone};
}

RunningJob& JobTable::run(Seconds now, JobId id) {
  Job& job = jobs_[id.value];
  ++job.runs;
  return running_[id] = {.spec = &job.spec,
                         .started = now,
                         .is_critical = is_critical(job.spec),
                         .is_serial = job.is_serial,
                         .may_be_ended = job.spec.is_plain && job.runs < policy_.most_runs};
}

int JobTable::taken_slots() const {
  return static_cast<int>(std::ranges::count_if(running_, [](const auto& entry) { return entry.second.has_slot; }));
}

JobId JobTable::adopt(Seconds now, bool is_compile, bool is_build_tool, int slots) {
  const JobId id = add({.job_class = is_compile ? JobClass::kCompiler : JobClass::kCommand,
                        .estimate = {.curve = {0, {policy_.least_burst}}}});
  queue_.add_again({id});
  queue_.take(id);
  RunningJob& job = run(now, id);
  // Any other step may be only the shell around a compile.
  job.has_slot = is_compile;
  job.only_starts_jobs = is_build_tool;
  // Whoever started them has chosen how many run at once.
  slots_ = std::max({slots_, slots, taken_slots()});
  return id;
}

void JobTable::describe(JobId id, JobSpec spec) {
  families_.reach(spec.family);
  running_.at(id).is_widened = spec.spare_width > 1;
  work_left_ += spec.estimate.work();
  jobs_[id.value].spec = std::move(spec);
  announce_if_oversized(id, 0);
}

std::optional<Decision> JobTable::end(Seconds now, JobId id, Outcome outcome) {
  const RunningJob run = std::move(running_.extract(id).mapped());
  Job& job = jobs_[id.value];
  if (outcome == Outcome::kSucceeded) {
    Family& family = families_[job.spec.family];
    family = {family.count + 1, family.duration + std::max(now - run.started, 0.0), family.peaks + run.peak};
  }
  if (outcome == Outcome::kNotStarted) --job.runs;
  // Why paging was given up matters for a job that may not run again, too.
  const bool failed_on_disk = outcome == Outcome::kFailed && run.hopeless.value_or(Reason::kTooBig) != Reason::kTooBig;
  const auto verdict =
      is_for_lack_of_memory(outcome) || failed_on_disk ? std::optional(decide_retry(id, run, outcome)) : std::nullopt;
  if (outcome == Outcome::kNotStarted || (verdict && verdict->action == Action::kRetry)) {
    queue_.add_again(queue_entry(id));
  } else {
    drop(id);
    queue_.finish(id);
  }
  return verdict;
}

Decision JobTable::decide_retry(JobId id, const RunningJob& run, Outcome outcome) {
  Job& job = jobs_[id.value];
  const auto verdict = [&](Action action, Reason reason) {
    return Decision{action, reason, id, {}, job.spec.estimate.largest_process(), memory_.ceiling};
  };
  job.spec.estimate.at_least = std::max(job.spec.estimate.at_least, run.largest_process);
  if (run.hopeless) return verdict(Action::kGiveUp, *run.hopeless);
  const bool had_all_memory =
      !run.had_company && !memory_.has_older_build && !memory_.has_younger_build && !load_.expects_memory_back;
  const bool reached_limit = run.largest_process > scaled(memory_.ceiling, 1 - 2 * policy_.tolerance);
  if ((had_all_memory && reached_limit) || (outcome == Outcome::kRefused && job.is_alone))
    return verdict(Action::kGiveUp, Reason::kTooBig);
  if (job.runs >= policy_.most_runs)
    return verdict(Action::kGiveUp, reached_limit ? Reason::kTooBig : Reason::kOutOfRuns);

  if (outcome == Outcome::kEnded) job.spec.can_be_parked = false;
  job.is_alone = outcome != Outcome::kEnded || job.runs == policy_.most_runs - 1;
  job.is_serial = job.is_serial || job.is_alone || run.peak > memory_.budget / 2;
  return verdict(Action::kRetry, job.is_alone ? Reason::kAlone : Reason::kNoRoom);
}

std::optional<Seconds> JobTable::time_left(Seconds now) const {
  Seconds work = 0;
  Seconds longest = 0;
  double memory_time = 0;
  for (std::size_t i = 0; i < jobs_.size(); ++i) {
    if (jobs_[i].is_done) continue;
    const JobSpec& spec = jobs_[i].spec;
    const Family& family = families_[spec.family];
    const bool goes_by_family = spec.estimate.basis < Basis::kOtherFlags && family.count > 0;
    const Seconds whole = goes_by_family ? family.duration / family.count : spec.estimate.curve.duration;
    const auto run = running_.find(JobId::at(i));
    const Seconds left =
        run == running_.end() ? whole : std::max(whole - (now - run->second.started), whole * policy_.tolerance);
    work += left;
    longest = std::max(longest, left + spec.time_after);
    if (!goes_by_family && whole > 0) memory_time += spec.estimate.curve.memory_time() * left / whole;
  }
  if (work == 0) return std::nullopt;
  return std::max({longest, work / static_cast<double>(std::max<std::size_t>(running_.size(), 1)),
                   memory_time / static_cast<double>(std::max(memory_.budget, kMiB))});
}

}  // namespace memninja
