#include "memninja/engine/memory_messages.hpp"

#include <algorithm>

#include "memninja/base/format.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

namespace {

constexpr std::size_t kHeaviestShown = 3;

std::string_view phrase_for(Reason reason) {
  switch (reason) {
    case Reason::kFits: return "there is room";
    case Reason::kNothingRunning: return "nothing else runs";
    case Reason::kAlone: return "a job is to run alone";
    case Reason::kNoRoom: return "the budget is used up";
    case Reason::kRoomForElder: return "a job that is nearer its peak needs the room";
    case Reason::kHeldTooLong: return "its memory sat idle for longer than a restart costs";
    case Reason::kFasterNarrow: return "fewer threads finish the build sooner";
    case Reason::kTooBig: return "it does not fit even alone";
    case Reason::kThrashing: return "the machine was thrashing";
    case Reason::kOthersHold: return "other programs or builds hold the memory";
    case Reason::kOutOfRuns: return "it was killed every time";
    case Reason::kRequeued: return "it goes back into the queue";
  }
  return {};
}

bool is_narrowing(const Decision& decision, const JobCatalog& catalog) {
  return decision.action == Action::kStart && decision.threads < catalog[decision.job].lanes;
}

std::string_view what_would_help(const CommandInfo& command) {
  if (command.links) return "link without LTO or debug information, or with a leaner linker";
  if (command.driver == Driver::kNvcc)
    return "build for fewer architectures, lower the optimisation level, or split the file";
  return command.is_compiler() ? "lower the optimisation or debug level for this file, or split it"
                               : "make the command need less";
}

}  // namespace

std::string explain_decision(const Decision& decision, const JobCatalog& catalog) {
  const auto line = [&](std::string_view verb, std::string_view figure) {
    return text("memory: {} {}: {} ({} {}, {} free)", verb, catalog.name(decision.job), phrase_for(decision.reason),
                figure, format_bytes(decision.needed), format_bytes(std::max<Bytes>(decision.available, 0)));
  };
  switch (decision.action) {
    case Action::kStart:
      return is_narrowing(decision, catalog) ? line(text("narrow to {}", counted(decision.threads, "thread")), "needs")
                                             : "";
    case Action::kWait: return line("wait with", "needs");
    case Action::kPause: return line("pause", "still needs");
    case Action::kResume: return line("resume", "still needs");
    case Action::kEvict: return line("evict", "holds");
    default: return {};
  }
}

std::string describe_retry(const Decision& retry, const Job& job, Outcome outcome, int threads_before,
                           const JobCatalog& catalog) {
  const std::string_view fate = outcome == Outcome::kEvicted  ? "was stopped to free memory"
                                : outcome == Outcome::kKilled ? "was killed"
                                                              : "ran out of memory";
  const std::string narrower = retry.threads < threads_before ? text(" with --threads {}", retry.threads) : "";
  const std::string reached = retry.needed > 0 ? text(" at {}", format_bytes(retry.needed)) : "";
  return text("{} {}{}; retrying {}{}", catalog.name(job.id), fate, reached, job.alone ? "alone" : "later", narrower);
}

std::string describe_defeat(const Decision& defeat, const Job& job, Outcome outcome, const JobCatalog& catalog,
                            const Budget& budget) {
  const JobCatalog::Entry& entry = catalog[job.id];
  const Bytes reached = std::max(defeat.needed, job.chosen().at_least);
  const Bytes foreign = budget.view.limit - budget.view.kernel_ceiling;
  const bool is_far_below = outcome != Outcome::kEvicted && reached < budget.view.kernel_ceiling / 2;
  std::string words = text("{} {}: running alone{}, it reached {} and needed more ({} in all).\n", catalog.name(job.id),
                           is_far_below ? "keeps dying for lack of memory" : "does not fit in memory",
                           entry.lanes > 1 ? text(" with --threads {}", defeat.threads) : "", format_bytes(reached),
                           counted(job.runs, "run"));
  words += text("  The limit is {}: {}.", format_bytes(budget.view.limit), budget.source);
  if (foreign > budget.view.limit / 20)
    words += text(" Other programs and files in memory hold {} of it.", format_bytes(foreign));
  if (is_far_below)
    words +=
        "\n  That is far above what it reached, so look for a tighter limit: a sandbox, earlyoom or "
        "vm.overcommit_memory.";
  return words + text("\n  What would help: more memory or swap; or {}.", what_would_help(entry.command));
}

std::string describe_ulimit(JobId job, const JobCatalog& catalog) {
  const auto limit = address_space_limit();
  const std::string source =
      limit ? text("{} for each process: ulimit -v or -d", format_bytes(*limit)) : "the ulimit in its own command";
  return text(
      "{} was refused memory, and waiting cannot cure that.\n  The limit is {}.\n  What would help: a higher ulimit; "
      "or {}.",
      catalog.name(job), source, what_would_help(catalog[job].command));
}

void MemorySummary::count(const Decision& decision, const JobCatalog& catalog) {
  waits_ += decision.action == Action::kWait ? 1 : 0;
  pauses_ += decision.action == Action::kPause ? 1 : 0;
  retries_ += decision.action == Action::kRetry ? 1 : 0;
  narrowed_ += is_narrowing(decision, catalog) ? 1 : 0;
  gave_up_ = gave_up_ || decision.action == Action::kGiveUp;
}

void MemorySummary::count_use(Bytes used, Bytes budget) {
  if (used <= peak_) return;
  peak_ = used;
  budget_at_peak_ = budget;
}

void MemorySummary::count_peak(JobId job, Bytes peak) {
  heaviest_.emplace_back(peak, job);
  std::ranges::sort(heaviest_, std::greater{});
  heaviest_.resize(std::min(heaviest_.size(), kHeaviestShown));
}

std::string MemorySummary::summary(const JobCatalog& catalog) const {
  if (waits_ + pauses_ + retries_ + narrowed_ == 0 && !gave_up_) return {};
  std::string words = text("memory was short: peak {} of a {} budget; {} {}, {}, {}", format_bytes(peak_),
                           format_bytes(budget_at_peak_), retries_, retries_ == 1 ? "retry" : "retries",
                           counted(pauses_, "pause"), counted(waits_, "wait"));
  if (narrowed_ > 0) words += text(", {} with fewer threads", counted(narrowed_, "run"));
  for (const auto& [peak, job] : heaviest_)
    words += text("{} {} ({})", job == heaviest_.front().second ? "\n  heaviest:" : ",", catalog.name(job),
                  format_bytes(peak));
  return words;
}

}  // namespace memninja
