// What memninja says about memory: explanations, retries, failures and the closing summary.

#pragma once

#include <string>
#include <vector>

#include "memninja/governor/governor.hpp"
#include "memninja/profile/profiler.hpp"

namespace memninja {

/// The line that `-d memory` prints for an event; empty for one that needs no explaining.
std::string explain_event(const Governor::Event& event, std::string_view name);
/// The line that is printed for a decision even without `-d memory`; empty for most.
std::string notice_for(const Decision& decision, std::string_view name);

/// The line for a run that died or was ended, and will be repeated.
std::string describe_retry(const Decision& retry, Outcome outcome, std::string_view name,
                           bool is_cause_unclear = false);

/// What to tell the user about a job that failed for lack of memory and will not run again.
struct MemoryFailure {
  const ProfiledCommand& job;
  const JobMeasurement& measurement;
  const Budget& budget;

  [[nodiscard]] std::string after_giving_up(const Decision& verdict) const;
  /// The command is not safe to repeat.
  [[nodiscard]] std::string without_retry(Outcome outcome) const;
  /// Another program started it.
  [[nodiscard]] std::string in_another_build() const;
  [[nodiscard]] std::string under_ulimit() const;

 private:
  [[nodiscard]] std::string stage() const;
  /// The limit, and why the job could not run from disk.
  [[nodiscard]] std::string circumstances() const;
};

/// Collects what the closing summary says.
class MemorySummary {
 public:
  void count(const Governor::News& news);
  void count_retry() { ++retries_; }
  void count_failure() { has_failure_ = true; }
  void count_peak(std::string name, Bytes peak);
  /// Empty if memory was never short.
  [[nodiscard]] std::string describe(const Abilities& abilities) const;

 private:
  int waits_ = 0;
  int retries_ = 0;
  bool has_failure_ = false;
  std::set<std::pair<JobId, ProcessId>> held_;
  std::set<std::pair<JobId, ProcessId>> parked_;
  std::set<std::pair<JobId, ProcessId>> paged_;
  std::set<std::pair<JobId, ProcessId>> not_held_;
  /// The first program that met each.
  std::map<std::string, std::string> obstacles_;
  Governor::MemorySample peak_;
  std::vector<std::pair<Bytes, std::string>> heaviest_;
};

}  // namespace memninja
