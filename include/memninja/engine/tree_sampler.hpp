#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "memninja/engine/job_catalog.hpp"
#include "memninja/governor/shared_budget.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/sched/curve.hpp"

namespace memninja {

/// Follows the memory of the running jobs.
class TreeSampler {
 public:
  struct Run {
    int shell = 0;
    /// All its processes at the last sample.
    std::vector<int> members{};
    /// Those of the last sample at which it was alive.
    std::vector<int> last_alive{};
    /// The program that held the most at the peak.
    std::string heaviest{};
    /// The directories of the builds that it has run.
    std::set<std::string> nested_builds{};
    CurveRecorder recorder{};
    JobUsage usage{};

    /// What its processes have lately let go of, and until when the kernel may still be freeing that.
    Bytes released = 0;
    Seconds released_by = 0;
    /// When it would have started, had it never been paused.
    Seconds origin = 0;
    std::optional<Seconds> paused_at{};

    [[nodiscard]] Seconds age(Seconds now) const { return paused_at.value_or(now) - origin; }
  };

  explicit TreeSampler(const JobCatalog& catalog) : catalog_(catalog) {}

  void start(JobId job, int shell, Seconds now) { runs_[job] = {.shell = shell, .usage = {job}, .origin = now}; }
  void pause(JobId job, Seconds now) { runs_.at(job).paused_at = now; }
  void resume(JobId job, Seconds now);
  Run end(JobId job) { return std::move(runs_.extract(job).mapped()); }

  /// Measures every job. What belongs to `other_builds` is theirs to look after.
  Holdings sample(Seconds now, std::span<const int> other_builds, bool with_swap);
  /// Squares the sample with the kernel's own `used`, read just after it, and adds it to the curves. A process that
  /// exits drops out of the samples at once, but the kernel takes a second to free 3 GiB; that memory is still its
  /// job's.
  void reconcile(Holdings& holdings, Bytes used, Seconds now);
  /// The latest figure for each job.
  [[nodiscard]] std::vector<JobUsage> usage() const;

  [[nodiscard]] const Run& operator[](JobId job) const { return runs_.at(job); }
  [[nodiscard]] int count() const { return static_cast<int>(runs_.size()); }

 private:
  /// The compilers that sccache's daemon runs, by the job that each is for.
  std::multimap<JobId, int> find_daemon_compilers(ProcessTable& table, Seconds now);

  const JobCatalog& catalog_;
  std::map<JobId, Run> runs_;
  Bytes most_mapped_ = 0;
  /// What other programs held at the last sample.
  Bytes foreign_ = 0;
  std::vector<int> daemons_;
  Seconds daemons_sought_at_ = -1;
};

}  // namespace memninja
