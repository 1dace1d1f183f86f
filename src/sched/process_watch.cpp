// The part of `ProcessLine` that follows processes over time: their sizes, their progress and their turns.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "memninja/sched/process_line.hpp"

namespace memninja {

namespace {
/// A process that polls for a lock uses less of a core than this.
constexpr double kLeastBusyShare = 0.05;
/// One that runs from disk is worth waiting for as long as it uses this much.
constexpr double kLeastPagedShare = 0.01;
/// One that thrashes grows by less than this.
constexpr Bytes kLeastGrowth = kMiB;
}  // namespace

void ProcessLine::observe(Seconds now, std::span<const ProcessUsage> usage, RunningJobs& jobs) {
  elapsed_ = now - std::exchange(now_, now);
  for (auto& [id, process] : processes_) process.is_seen = false;
  for (auto& [id, job] : jobs) job.size = job.parked = job.running_workers = job.held_workers = 0;
  summary_.resident = 0;
  summary_.is_paging = false;
  int workers = 0;
  for (const ProcessUsage& each : usage) {
    const auto job = jobs.find(each.job);
    if (job == jobs.end()) continue;
    const auto [place, is_new] = processes_.try_emplace(each.id);
    Process& process = place->second;
    if (is_new || process.job != &job->second)
      process = {.job = &job->second, .birth = ++births_, .last_progress = now};
    update(process, each, is_new || process.held_since ? 0 : elapsed_);
    summary_.resident += each.resident;
    summary_.is_paging = summary_.is_paging || each.is_paged;
    workers += process.is_worker() && each.resident > policy_.small_process ? 1 : 0;
  }
  std::erase_if(processes_, [&](const auto& entry) {
    if (!entry.second.is_seen) retire(entry.second);
    return !entry.second.is_seen;
  });
  for (auto& [id, job] : jobs) {
    job.peak = std::max(job.peak, job.size);
    if (job.size > job.peak / 2) job.had_company = workers > 1;
  }
}

void ProcessLine::update(Process& process, const ProcessUsage& usage, Seconds elapsed) {
  const Seconds quiet_for = now_ - process.last_progress;
  // A paged process seems to grow whenever it writes to a page of its file. While it runs at all, it waits for the disk
  // and not for another process.
  if (usage.is_paged && usage.cpu_time > process.usage.cpu_time) last_progress_ = now_;
  const double busy_share = usage.is_paged ? kLeastPagedShare : kLeastBusyShare;
  const bool has_progressed = (!usage.is_paged && std::abs(usage.size() - process.size_mark) > kLeastGrowth) ||
                              usage.cpu_time - process.cpu_mark > busy_share * std::max(quiet_for, policy_.turn);
  if (has_progressed && !process.held_since) {
    process.last_progress = now_;
    process.cpu_mark = usage.cpu_time;
    process.size_mark = usage.size();
  }
  process.usage = usage;
  process.is_seen = true;
  const bool was_large = process.is_large;
  process.is_large = was_large || usage.size() >= policy_.small_process;
  if (process.is_large && (!was_large || process.program != usage.program)) {
    process.program = usage.program;
    process.forecast.identify(*process.job, process.program);
  }
  process.forecast.observe(elapsed, usage.size());
  process.job->size += usage.size();
  process.job->parked += usage.parked;
  if (process.is_worker()) ++(process.held_since ? process.job->held_workers : process.job->running_workers);
  process.job->is_paged = process.job->is_paged || usage.is_paged;
  process.job->largest_process = std::max(process.job->largest_process, usage.size());
  if (process.is_worker() && usage.size() == process.forecast.peak())
    peaks_.note(process.job->spec->family, process.program, usage.size(), false);
  if (usage.id == turn_) turn_left_ -= elapsed;
  if ((process.is_large && process.last_progress == now_) || usage.is_moving) last_progress_ = now_;
}

void ProcessLine::retire(const Process& process) {
  if (process.is_worker()) last_progress_ = now_;
  if (process.is_worker() && !process.job->is_ending)
    peaks_.note(process.job->spec->family, process.program, process.forecast.peak(), true);
}

void ProcessLine::forget(JobId job) {
  std::erase_if(processes_, [&](const auto& entry) {
    const Process& process = entry.second;
    if (process.usage.job != job) return false;
    retire(process);
    summary_.resident -= process.usage.resident;
    if (!process.held_since) summary_.planned -= std::min(summary_.planned, process.usage.resident);
    return true;
  });
}

bool ProcessLine::expects_memory_back(const MemoryView& memory) const {
  return patience_left_ > 0 && !memory.can_swap && memory.foreign - least_foreign_ > memory.limit / 10;
}

// Processes that make no progress may be waiting for a held one, say for a lock. They go to the back of the line.
void ProcessLine::watch_for_standstill() {
  const bool gives_way = summary_.holds_any && (conditions_.memory.has_older_build || waits_for_others_);
  if (gives_way || processes_.empty()) last_progress_ = now_;
  if (now_ - last_progress_ < policy_.standstill) return;
  last_progress_ = last_standstill_ = now_;
  if (!summary_.holds_any) return;
  Process* longest_held = nullptr;
  for (auto& [id, process] : processes_) {
    if (!process.held_since) {
      process.demoted = now_;
    } else if (longest_held == nullptr || process.held_since < longest_held->held_since) {
      longest_held = &process;
    }
  }
  if (longest_held == nullptr || turn_) return;
  turn_ = longest_held->usage.id;
  turn_left_ = policy_.turn;
}

void ProcessLine::pass_turn() {
  if (turn_left_ > 0 && processes_.contains(turn_)) return;
  turn_ = {};
  if (!summary_.holds_any) return;
  const bool another_kind_runs = std::ranges::any_of(processes_, [](const auto& entry) {
    return entry.second.usage.role != Role::kCompiler && !entry.second.held_since && entry.second.is_worker();
  });
  Seconds oldest = now_;
  for (const auto& [id, process] : processes_) {
    const bool is_compiler = process.usage.role == Role::kCompiler;
    if (!process.held_since || (is_compiler && !another_kind_runs)) continue;
    const Seconds due = *process.held_since + (is_compiler ? policy_.longest_hold : policy_.turn);
    if (due >= oldest) continue;
    oldest = due;
    turn_ = id;
    turn_left_ = policy_.turn;
  }
}

void ProcessLine::summarise() {
  summary_.parked = 0;
  summary_.held = summary_.parked_processes = 0;
  summary_.holds_any = false;
  for (const auto& [id, process] : processes_) {
    summary_.holds_any = summary_.holds_any || process.held_since;
    summary_.parked += process.usage.parked;
    summary_.parked_processes += process.usage.parked > 0 ? 1 : 0;
    summary_.held += process.held_since && process.is_large && process.reason != Reason::kNoSlot ? 1 : 0;
  }
}

}  // namespace memninja
