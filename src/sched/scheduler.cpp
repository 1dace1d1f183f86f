// The life of a job in the scheduler, apart from its admission.

#include "memninja/sched/scheduler.hpp"

#include <algorithm>

namespace memninja {

JobId Scheduler::add(JobSpec spec) {
  families_.reach(spec.family);
  const JobId id = JobId::at(jobs_.size());
  if (jobs_.emplace_back(Job{std::move(spec)}).spec.estimate.largest_process() > room_for_any_job() &&
      !memory_.can_swap)
    announce(id, 0);
  return id;
}

Bytes Scheduler::room_for_any_job() const {
  return memory_.limit - memory_.foreign - policy_.headroom_under(memory_.limit);
}

void Scheduler::announce(JobId id, Bytes reached) {
  Job& job = jobs_[id.value];
  job.is_oversized = true;
  const Bytes room = std::min(room_for_any_job(), reached > 0 ? reached : kUnlimited);
  const Bytes needed = std::max(job.spec.estimate.largest_process(), reached);
  const bool can_be_paged =
      reached > 0 || (memory_.can_park && memory_.can_page && job.spec.job_class == JobClass::kCompiler &&
                      needed <= scaled(memory_.limit, policy_.runaway));
  // What fails only in the headroom may well fit.
  if (can_be_paged || needed > room + policy_.headroom_under(memory_.limit) / 2)
    announcements_.push_back(
        {Action::kAnnounce, can_be_paged ? Reason::kFromDisk : Reason::kTooBig, id, {}, needed, room});
}

ReadyQueue::Entry Scheduler::queue_entry(JobId id) const {
  const Job& job = jobs_[id.value];
  const JobSpec& spec = job.spec;
  const Estimate& estimate = spec.estimate;
  const bool is_short = estimate.curve.duration < policy_.short_job;
  const Seconds chain = estimate.curve.duration + spec.time_after;
  // With one slot, no order is faster than ninja's.
  const bool is_urgent = slots_ > 1 && chain >= policy_.short_job;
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

void Scheduler::make_ready(JobId id) { queue_.add(queue_entry(id)); }

void Scheduler::drop(JobId id) { jobs_[id.value].is_done = true; }

RunningJob& Scheduler::run(Seconds now, JobId id) {
  Job& job = jobs_[id.value];
  ++job.runs;
  return running_[id] = {.spec = &job.spec,
                         .started = now,
                         .is_serial = job.is_serial,
                         .may_be_ended = job.spec.is_plain && job.runs < policy_.most_runs};
}

int Scheduler::taken_slots() const {
  return static_cast<int>(std::ranges::count_if(running_, [](const auto& entry) { return entry.second.has_slot; }));
}

void Scheduler::adopt(Seconds now, JobId id, int slots) {
  queue_.add_again({id});
  queue_.take(id);
  RunningJob& job = run(now, id);
  job.is_widened = job.spec->spare_width > 1;
  // Any other step may be only the shell around a compile.
  job.has_slot = job.spec->job_class == JobClass::kCompiler;
  // Whoever started them has chosen how many run at once.
  slots_ = std::max({slots_, slots, taken_slots()});
  cores_ = std::max(cores_, slots_);
}

std::optional<Decision> Scheduler::end(JobId id, Outcome outcome) {
  line_.forget(id);
  const RunningJob run = std::move(running_.extract(id).mapped());
  Job& job = jobs_[id.value];
  if (outcome == Outcome::kSucceeded) {
    Family& family = families_[job.spec.family];
    family = {family.count + 1, family.duration + std::max(now_ - run.started, 0.0), family.peaks + run.peak};
  }
  if (outcome == Outcome::kNotStarted) --job.runs;
  // Why paging was given up matters for a job that may not run again, too.
  const bool failed_on_disk = outcome == Outcome::kFailed && run.hopeless.value_or(Reason::kTooBig) != Reason::kTooBig;
  const auto verdict =
      is_for_lack_of_memory(outcome) || failed_on_disk ? std::optional(decide_retry(id, run, outcome)) : std::nullopt;
  if (outcome == Outcome::kNotStarted || (verdict && verdict->action == Action::kRetry)) {
    queue_.add_again(queue_entry(id));
  } else {
    job.is_done = true;
    queue_.finish(id);
  }
  return verdict;
}

Decision Scheduler::decide_retry(JobId id, const RunningJob& run, Outcome outcome) {
  Job& job = jobs_[id.value];
  const auto verdict = [&](Action action, Reason reason) {
    return Decision{action, reason, id, {}, job.spec.estimate.largest_process(), memory_.ceiling};
  };
  job.spec.estimate.at_least = std::max(job.spec.estimate.at_least, run.largest_process);
  if (run.hopeless) return verdict(Action::kGiveUp, *run.hopeless);
  const bool had_all_memory =
      !run.had_company && !memory_.has_older_build && !memory_.has_younger_build && !line_.expects_memory_back(memory_);
  const bool reached_limit = run.largest_process > memory_.ceiling / 4 * 3;
  if ((had_all_memory && reached_limit) || (outcome == Outcome::kRefused && job.is_alone))
    return verdict(Action::kGiveUp, Reason::kTooBig);
  if (job.runs >= policy_.most_runs)
    return verdict(Action::kGiveUp, reached_limit ? Reason::kTooBig : Reason::kOutOfRuns);

  if (outcome == Outcome::kEnded) job.spec.can_be_parked = false;
  job.is_alone = outcome != Outcome::kEnded || job.runs == policy_.most_runs - 1;
  job.is_serial = job.is_serial || job.is_alone || run.peak > memory_.budget / 2;
  return verdict(Action::kRetry, job.is_alone ? Reason::kAlone : Reason::kNoRoom);
}

std::vector<Decision> Scheduler::poll(Seconds now, const MemoryView& memory, std::span<const ProcessUsage> processes) {
  now_ = now;
  memory_ = memory;
  line_.observe(now, processes, running_);
  for (const auto& [id, job] : running_) {
    if (job.is_paged && !jobs_[id.value].is_oversized) announce(id, job.largest_process);
  }
  std::vector<Decision> decisions = std::exchange(announcements_, {});
  const int idle_slots = std::min(slots_, usable_slots_) - taken_slots();
  line_.decide({memory, cores_, idle_slots, status().expected}, decisions);
  return decisions;
}

Scheduler::Status Scheduler::status() const {
  Status status{line_.summary(), static_cast<int>(running_.size()), waiting_count_};
  for (const auto& [id, job] : running_) {
    status.expected += std::max(job.size, expected_peak(*job.spec));
    if (job.size < std::min(memory_.limit / 100, 4 * policy_.small_process) && !status.processes.holds_any) continue;
    // A console job cannot yield, so other builds must. A build that has stood still may be waiting for one of them.
    const Seconds start =
        job.spec->job_class == JobClass::kConsole ? 0 : std::max(job.started, line_.last_standstill());
    status.oldest_start = std::min(status.oldest_start.value_or(start), start);
  }
  return status;
}

std::optional<Seconds> Scheduler::time_left(Seconds now) const {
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
    const Seconds left = run == running_.end() ? whole : std::max(whole - (now - run->second.started), whole / 10);
    work += left;
    longest = std::max(longest, left + spec.time_after);
    if (!goes_by_family && whole > 0) memory_time += spec.estimate.curve.memory_time() * left / whole;
  }
  if (work == 0) return std::nullopt;
  return std::max({longest, work / static_cast<double>(std::max<std::size_t>(running_.size(), 1)),
                   memory_time / static_cast<double>(std::max(memory_.budget, kMiB))});
}

}  // namespace memninja
