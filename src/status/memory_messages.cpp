// What memninja says about memory.

#include "memninja/status/memory_messages.hpp"

#include <algorithm>

#include "memninja/base/format.hpp"
#include "memninja/base/host.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/toolchain/advice.hpp"

namespace memninja {

namespace {

constexpr std::size_t kHeaviestShown = 3;
constexpr std::size_t kObstaclesShown = 3;
constexpr std::string_view kMoreMemory = kOnWindows ? "memory or a larger page file" : "memory or swap";
constexpr std::string_view kTighterLimits =
    kOnWindows
        ? "\n  That is far above what it reached, so look for a tighter limit: a 32-bit compiler, or a job object."
        : "\n  That is far above what it reached, so look for a tighter limit: a sandbox, earlyoom or "
          "vm.overcommit_memory.";

std::string_view phrase_for(Reason reason) {
  switch (reason) {
    case Reason::kFits: return "there is room";
    case Reason::kFirstInLine: return "it is first in line";
    case Reason::kTurn: return "it is its turn";
    case Reason::kNoRoom: return "the budget is used up";
    case Reason::kNoCore: return "memory is short and every core is busy";
    case Reason::kNoSlot: return "no job slot is idle";
    case Reason::kFiles: return "temporary files fill the memory";
    case Reason::kBrake: return "parking has not made room yet";
    case Reason::kAlone: return "a job is to run alone";
    case Reason::kOthersHold: return "other programs or builds hold the memory";
    case Reason::kTooBig: return "it does not fit even alone";
    case Reason::kFromDisk: return "it runs from disk, more slowly";
    case Reason::kRunaway: return "that is over four times the limit, which is too much to run from disk";
    case Reason::kDiskFull: return "it ran from disk until the disk was nearly full";
    case Reason::kStalled: return "it ran from disk, and hardly advanced for minutes";
    case Reason::kOutOfRuns: return "it was killed every time";
  }
  return {};
}

std::string describe_limit(const Budget& budget) {
  const Bytes foreign = budget.view.limit - budget.view.ceiling;
  std::string words = text("  The limit is {}: {}.", format_bytes(budget.view.limit), budget.source);
  if (foreign > budget.view.limit / 20)
    words += text(" Other programs and files in memory hold {} of it.", format_bytes(foreign));
  return words;
}

}  // namespace

std::string MemoryFailure::circumstances() const {
  // On Windows, the page file does that unasked.
  const std::string& obstacle =
      budget.abilities.can_park() ? measurement.obstacle_to_paging : budget.abilities.obstacle_to_parking;
  const bool tells = !kOnWindows && !obstacle.empty() && (job.command.is_compiler() || budget.abilities.can_park());
  return describe_limit(budget) + (tells ? text("\n  Running from disk did not work: {}.", obstacle) : "");
}

std::string explain_event(const Governor::Event& event, std::string_view name) {
  const Decision& decision = event.decision;
  const std::string subject =
      event.program.empty() ? std::string(name) : text("{} of {}", printable(event.program), name);
  const auto line = [&](std::string_view verb, std::string_view figure) {
    return text("memory: {} {}: {} ({} {}, {} free)", verb, subject, phrase_for(decision.reason), figure,
                format_bytes(decision.needed), format_bytes(std::max<Bytes>(decision.available, 0)));
  };
  switch (decision.action) {
    case Action::kStart:
      return decision.width > 1 ? text("memory: widen {} to {}", name, counted(decision.width, "thread")) : "";
    case Action::kWait: return line("wait with", "needs");
    case Action::kHold: return line("hold", "has");
    case Action::kPark: return line("park", "up to");
    case Action::kRestore: return line("restore", "parked");
    case Action::kRelease: return line("release", "has");
    case Action::kPage: return line("page", "moves");
    case Action::kEnd: return line("end", "has");
    default: return {};
  }
}

std::string notice_for(const Decision& decision, std::string_view name) {
  if (decision.action == Action::kAnnounce) {
    return text("{} needs over {} and {} is free, so {}", name, format_bytes(decision.needed),
                format_bytes(decision.available),
                decision.reason == Reason::kFromDisk ? "it runs from disk, more slowly. More memory would be faster."
                                                     : "it will probably fail. It starts first.");
  }
  if (decision.action != Action::kWait || decision.reason != Reason::kOthersHold) return {};
  return text("{} waits, because {}. It needs over {}, and the build waits {} at most.", name,
              phrase_for(decision.reason), format_bytes(decision.needed), format_duration(Policy().patience));
}

std::string describe_retry(const Decision& retry, Outcome outcome, std::string_view name, bool is_cause_unclear) {
  const std::string_view fate = is_cause_unclear              ? "may have run out of memory"
                                : outcome == Outcome::kEnded  ? "was stopped to free memory"
                                : outcome == Outcome::kKilled ? "was killed"
                                                              : "ran out of memory";
  const std::string reached = retry.needed > 0 ? text(" at {}", format_bytes(retry.needed)) : "";
  return text("{} {}{}; retrying {}", name, fate, reached, retry.reason == Reason::kAlone ? "alone" : "later");
}

std::string MemoryFailure::stage() const {
  return measurement.heaviest.empty() ? "" : text(" in {}", printable(measurement.heaviest));
}

std::string MemoryFailure::after_giving_up(const Decision& verdict) const {
  const bool is_far_below = verdict.needed < budget.view.ceiling / 2;
  const bool was_paged = verdict.reason != Reason::kTooBig && verdict.reason != Reason::kOutOfRuns;
  const Bytes reached = measurement.observation.curve.peak();
  const std::string need = verdict.needed > reached + reached / 10
                               ? text("is known to need over {}", format_bytes(verdict.needed))
                               : "needed more";
  return text("{} {}: running alone, it reached {}{} and {}{}{}.\n{}{}\n  What would help: more {}; or {}.", job.name(),
              is_far_below ? "was killed or refused memory every time" : "does not fit in memory",
              format_bytes(std::min(reached, verdict.needed)), stage(), need, was_paged ? "; " : "",
              was_paged ? phrase_for(verdict.reason) : "", was_paged ? describe_limit(budget) : circumstances(),
              is_far_below ? kTighterLimits : "",
              verdict.reason == Reason::kDiskFull ? "memory, or a TMPDIR with more room" : kMoreMemory,
              how_to_need_less(measurement.heaviest, job.command));
}

std::string MemoryFailure::without_retry(Outcome outcome) const {
  const std::string_view fate = outcome == Outcome::kEnded    ? "was stopped just before memory ran out"
                                : outcome == Outcome::kKilled ? "was killed for lack of memory"
                                                              : "ran out of memory";
  return text(
      "{} {}, after it reached {}{}. It is not run again, because it is not a plain compile or link.\n{}\n  What would "
      "help: more {}; or {}.",
      job.name(), fate, format_bytes(measurement.observation.curve.peak()), stage(), circumstances(), kMoreMemory,
      how_to_need_less(measurement.heaviest, job.command));
}

std::string MemoryFailure::in_another_build() const {
  return text("{} was killed for lack of memory, after it reached {}{}.\n{}\n  What would help: {}more {}; or {}.",
              job.name(), format_bytes(measurement.observation.curve.peak()), stage(), circumstances(),
              budget.view.can_park ? "" : "fewer jobs; ", kMoreMemory,
              how_to_need_less(measurement.heaviest, job.command));
}

std::string MemoryFailure::under_ulimit() const {
  const auto limit = address_space_limit();
  const std::string source =
      limit ? text("{} for each process: ulimit -v or -d", format_bytes(*limit)) : "the ulimit in its own command";
  return text(
      "{} was refused memory, and waiting cannot cure that.\n  The limit is {}.\n  What would help: a higher ulimit; "
      "or {}.",
      job.name(), source, how_to_need_less(measurement.heaviest, job.command));
}

void MemorySummary::count(const Governor::News& news) {
  for (const auto& [time, decision, program] : news.events) {
    waits_ += decision.action == Action::kWait ? 1 : 0;
    if (decision.action == Action::kHold && decision.reason != Reason::kNoSlot)
      held_.emplace(decision.job, decision.process);
  }
  for (const auto& [kind, job, process, program, obstacle] : news.findings) {
    using enum Finding::Kind;
    if (kind == kParked) parked_.emplace(job, process);
    if (kind == kPaged) paged_.emplace(job, process);
    if (kind == kNotHeld) not_held_.emplace(job, process);
    const std::string_view what = kind == kNotHeld ? "be held" : kind == kNotParked ? "be parked" : "run from disk";
    if (!obstacle.empty() && obstacles_.size() < kObstaclesShown)
      obstacles_.try_emplace(text("could not {}: {}", what, obstacle), printable(program));
  }
  for (const Governor::MemorySample& sample : news.samples) {
    if (sample.used >= peak_.used) peak_ = sample;
  }
}

void MemorySummary::count_peak(std::string name, Bytes peak) {
  heaviest_.emplace_back(peak, std::move(name));
  std::ranges::sort(heaviest_, std::greater{});
  heaviest_.resize(std::min(heaviest_.size(), kHeaviestShown));
}

std::string MemorySummary::describe(const Abilities& abilities) const {
  if (waits_ + retries_ == 0 && held_.empty() && parked_.empty() && paged_.empty() && !has_failure_) return {};
  const auto held =
      static_cast<std::size_t>(std::ranges::count_if(held_, [&](auto each) { return !not_held_.contains(each); }));
  std::string words = text("memory was short: peak {} of {}; {} held, {} parked, {}, {} {}", format_bytes(peak_.used),
                           format_bytes(peak_.budget >= peak_.used ? peak_.budget : peak_.limit),
                           held == 1 ? "1 process" : text("{} processes", held), parked_.size(),
                           counted(waits_, "wait"), retries_, retries_ == 1 ? "retry" : "retries");
  if (!paged_.empty()) words += text("; {} ran from disk", paged_.size());
  for (const auto& entry : heaviest_)
    words += text("{} {} ({})", &entry == &heaviest_.front() ? "\n  heaviest:" : ",", entry.second,
                  format_bytes(entry.first));
  if (!abilities.can_park()) return words + text("\n  Parking does not work here: {}.", abilities.obstacle_to_parking);
  if (!abilities.obstacle_to_disk.empty() && !parked_.empty())
    words += text("\n  Parked memory stayed in RAM, compressed: {}.", abilities.obstacle_to_disk);
  for (const auto& [obstacle, program] : obstacles_) words += text("\n  {} {}.", program, obstacle);
  return words;
}

}  // namespace memninja
