// The order in which processes get memory, and which of them run.

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include "memninja/sched/round.hpp"

namespace memninja {

namespace {

auto rank_of(const Round& round, const Process& process) {
  const Policy& policy = round.policy;
  const Role role = policy.follows(MemoryRule::kOrderByRole) ? process.usage.role : Role::kCompiler;
  const bool is_urgent = role == Role::kUnderTimeLimit && process.demoted == 0;
  // Where making room loses work, no process may push out an older one.
  const Seconds chain =
      round.memory.can_park && policy.follows(MemoryRule::kOrderByChain) ? process.forecast.chain() : 0;
  return std::tuple(process.can_yield(), !is_urgent, process.usage.id != round.turn,
                    !(process.usage.is_paged && policy.follows(MemoryRule::kPagedFirst)), process.demoted, role,
                    round.has_too_many_files ? process.usage.job : JobId(), -chain, process.usage.has_children,
                    process.birth);
}

/// What has been given to those that stand further ahead in the line, and what is left.
struct Allotment {
  Outlook booked{};
  Capacity left{};
  /// A critical job runs more than one process.
  bool has_critical_job = false;
  std::set<const RunningJob*> compiling_jobs{};

  [[nodiscard]] bool is_extra(const Process& process) const { return compiling_jobs.contains(process.job); }
};

/// A group's needs, beyond the memory that cannot be taken from it anyway.
struct Needs {
  Outlook memory{};
  /// How many of its processes are nearly always runnable.
  int cores = 0;
  bool compiles = false;
};

Seconds horizon_of(const Round& round) {
  // That is how long parking the whole budget would take.
  if (round.memory.can_park)
    return static_cast<double>(std::max<Bytes>(round.memory.budget, 0)) / round.table.parking_speed();
  return std::ranges::fold_left(round.line, 0.0, [](Seconds longest, const Process* process) {
    return std::max(longest, process->forecast.time_left());
  });
}

// Where others can be parked, a job is ended only for the sake of the first in line.
Bytes fixed_part(const Round& round, const Process& process) {
  return round.can_reclaim(process) && round.parks(process) == round.memory.can_park ? 0 : process.usage.resident;
}

Outlook outlook_of(const Round& round, const Process& process, Seconds horizon) {
  // A paged process needs all that there is, for the page cache.
  if (process.usage.is_paged) return ProcessForecast().until(0, std::max(round.memory.budget, process.usage.resident));
  if (!round.policy.follows(MemoryRule::kLookahead)) horizon = 0;
  // Guess a peak only where jobs are ended to free memory. With parking, a wrong start costs little.
  const bool guesses = !round.parks(process) && round.policy.follows(MemoryRule::kGuessPeak) && process.is_worker() &&
                       !process.forecast.has_curve() && !process.forecast.is_past_peak();
  const JobSpec& spec = *process.job->spec;
  return process.forecast.until(
      horizon,
      guesses ? std::max(round.table.peaks().expected(spec.family, process.program), spec.estimate.at_least) : 0);
}

Needs needs_of(const Round& round, std::span<Process* const> group, Seconds horizon) {
  Needs needs;
  for (const Process* process : group) {
    needs.cores += process->demand > 1 - 2 * round.policy.tolerance ? 1 : 0;
    needs.compiles = needs.compiles || (process->is_compiler() && process->is_worker());
    const Bytes fixed = fixed_part(round, *process);
    for (auto [sum, step] : std::views::zip(needs.memory, outlook_of(round, *process, horizon)))
      sum += std::max<Bytes>(step - fixed, 0);
  }
  needs.memory[0] = std::max<Bytes>(needs.memory[0], 1);
  return needs;
}

bool has_room(const Round& round, const Process& process, const Needs& needs, const Outlook& booked) {
  const MemoryView& memory = round.memory;
  const bool would_resume =
      process.is_held() && !process.should_run() && round.policy.follows(MemoryRule::kResumeMargin);
  // Other processes yield only when the kernel would otherwise kill.
  const Bytes room = (process.is_compiler() ? memory.budget : memory.brake - round.policy.small_process) -
                     (would_resume ? round.policy.lead_under(std::max<Bytes>(memory.budget, 0)) : 0);
  return std::ranges::all_of(std::views::zip(booked, needs.memory),
                             [&](auto pair) { return get<1>(pair) == 0 || get<0>(pair) + get<1>(pair) <= room; });
}

bool adds_files(const Round& round, const Process& process) {
  return round.has_too_many_files && round.first != nullptr && process.job != round.first->job &&
         process.usage.id != round.turn && !process.job->only_starts_jobs;
}

bool lacks_slot(const Process& process, const Allotment& allotment) {
  if (!allotment.is_extra(process)) return allotment.has_critical_job && allotment.left.job_slots <= 0;
  return process.job->is_widened &&
         (process.job->is_critical ? allotment.left.job_slots : allotment.left.idle_slots) <= 0;
}

Reason reason_for(const Round& round, const Process& process, const Needs& needs, const Allotment& allotment) {
  const Policy& policy = round.policy;
  const bool has_turn = process.usage.id == round.turn && round.first != nullptr;
  const bool is_extra = needs.compiles && allotment.is_extra(process);
  if (round.is_first(process)) return Reason::kFirstInLine;
  if (!process.can_yield()) return Reason::kFits;
  if (has_turn && !round.parks(process)) return Reason::kTurn;
  if (is_extra && process.job->is_serial && policy.follows(MemoryRule::kSerialRetry)) return Reason::kAlone;
  if (!has_room(round, process, needs, allotment.booked)) return Reason::kNoRoom;
  if (has_turn) return Reason::kTurn;
  if (!needs.compiles) return Reason::kFits;
  if (lacks_slot(process, allotment) && policy.follows(MemoryRule::kIdleSlots)) return Reason::kNoSlot;
  if (!round.load.was_short)
    return allotment.has_critical_job && allotment.left.slots <= 0 ? Reason::kNoSlot : Reason::kFits;
  if (adds_files(round, process)) return Reason::kFiles;
  const bool lacks_core = needs.cores > 0 && allotment.left.cores <= 0 && policy.follows(MemoryRule::kCoreLimit);
  return lacks_core || (allotment.left.slots <= 0 && policy.follows(MemoryRule::kSlotLimit)) ? Reason::kNoCore
                                                                                             : Reason::kFits;
}

void allot(Round& round, std::span<Process* const> group, Seconds horizon, Allotment& allotment) {
  const auto large = std::ranges::find_if(group, &Process::is_large);
  if (large == group.end()) {
    for (Process* process : group)
      process->reason = adds_files(round, *process) && process->can_yield() ? Reason::kFiles : Reason::kFits;
    return;
  }
  const Process& best = **large;
  const Needs needs = needs_of(round, group, horizon);
  const Reason reason = reason_for(round, best, needs, allotment);
  for (Process* process : group) process->reason = process->is_large && process->can_yield() ? reason : Reason::kFits;

  Load& load = round.load;
  const bool needs_slot = needs.compiles && allotment.is_extra(best) && best.job->is_widened;
  load.was_short = load.was_short || reason == Reason::kNoRoom;
  if (reason == Reason::kFiles || (reason == Reason::kNoCore && allotment.left.slots > 0)) load.backlog = reason;
  if (needs_slot && (best.should_run() || reason == Reason::kNoSlot)) ++load.extra_processes;
  if (!best.should_run()) return;
  for (auto [sum, step] : std::views::zip(allotment.booked, needs.memory)) sum += step;
  if (!needs.compiles) return;
  allotment.left.idle_slots -= needs_slot ? 1 : 0;
  allotment.left.job_slots -= needs_slot || !allotment.is_extra(best) ? 1 : 0;
  allotment.has_critical_job = allotment.has_critical_job || (best.job->is_critical && allotment.is_extra(best));
  --allotment.left.slots;
  allotment.left.cores -= needs.cores;
  allotment.compiling_jobs.insert(best.job);
}

}  // namespace

void line_up(Round& round) {
  using Rank = decltype(rank_of(round, {}));
  std::vector<std::tuple<Rank, Rank, Process*>> ranked;
  std::map<ProcessId, Rank> best_of_group;
  for (auto& [id, process] : round.table.processes()) {
    if (!round.policy.follows(MemoryRule::kPipes)) process.usage.group = {};
    const Rank rank = rank_of(round, process);
    ranked.emplace_back(rank, rank, &process);
    if (!process.usage.group) continue;
    Rank& best = best_of_group.try_emplace(process.group(), rank).first->second;
    best = std::min(best, rank);
  }
  for (auto& [of_group, own, process] : ranked)
    of_group = process->usage.group ? best_of_group.at(process->group()) : own;
  std::ranges::sort(ranked);
  round.line = ranked | std::views::elements<2> | std::ranges::to<std::vector>();

  const auto yielding = std::ranges::find_if(round.line, &Process::can_yield);
  auto first = std::find_if(yielding, round.line.end(),
                            [](const Process* each) { return each->is_worker() && each->can_yield(); });
  // Even small processes get nowhere under the brake, so one job among them goes first.
  if (first == round.line.end())
    first = std::find_if(yielding, first,
                         [](const Process* each) { return !each->usage.is_build_tool && each->can_yield(); });
  if (first == round.line.end()) return;
  round.first = *first;
  std::stable_partition(yielding, round.line.end(), [&](const Process* each) { return round.is_first(*each); });
}

void choose_who_runs(Round& round, const Capacity& capacity) {
  Allotment allotment{.left = capacity};
  allotment.booked.fill(std::ranges::fold_left(
      round.line, Bytes{0}, [&](Bytes sum, const Process* process) { return sum + fixed_part(round, *process); }));
  const Seconds horizon = horizon_of(round);
  const auto is_same_group = [](const Process* one, const Process* other) { return one->group() == other->group(); };
  for (const auto group : round.line | std::views::chunk_by(is_same_group)) allot(round, group, horizon, allotment);
  round.load.planned = std::ranges::max(allotment.booked);
}

}  // namespace memninja
