// memninja's own words about memory.

#pragma once

#include <string>
#include <vector>

#include "memninja/engine/job_catalog.hpp"
#include "memninja/governor/shared_budget.hpp"

namespace memninja {

/// The line that `-d memory` prints for a decision; empty for one that needs no explaining.
std::string explain_decision(const Decision& decision, const JobCatalog& catalog);

/// The line for a run that died or was evicted, and will be repeated.
std::string describe_retry(const Decision& retry, const Job& job, Outcome outcome, int threads_before,
                           const JobCatalog& catalog);

/// What to tell the user about a job that will not be tried again.
std::string describe_defeat(const Decision& defeat, const Job& job, Outcome outcome, const JobCatalog& catalog,
                            const Budget& budget);

/// The same for a job that an address-space limit stopped.
std::string describe_ulimit(JobId job, const JobCatalog& catalog);

/// Collects what the closing summary says.
class MemorySummary {
 public:
  void count(const Decision& decision, const JobCatalog& catalog);
  void count_use(Bytes used, Bytes budget);
  void count_peak(JobId job, Bytes peak);
  /// Empty if memory was never short.
  [[nodiscard]] std::string summary(const JobCatalog& catalog) const;

 private:
  int waits_ = 0;
  int pauses_ = 0;
  int retries_ = 0;
  int narrowed_ = 0;
  bool gave_up_ = false;
  Bytes peak_ = -1;
  Bytes budget_at_peak_ = 0;
  std::vector<std::pair<Bytes, JobId>> heaviest_;
};

}  // namespace memninja
