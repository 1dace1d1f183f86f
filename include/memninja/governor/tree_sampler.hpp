// The one scan of processes. It finds those of each running job, says what kind each is, and measures them. Below a
// watched process, it also finds the jobs that other programs start.

#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "memninja/governor/job_meter.hpp"
#include "memninja/platform/process_control.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/sched/budget.hpp"

namespace memninja {

/// Where a job's processes are.
struct JobRoot {
  ProcessId process{};
  bool is_console = false;
  /// If sccache's daemon compiles for the job: the source and the directory by which to know those compilers.
  std::string daemon_source{};
  std::string directory{};
};

/// What has been seen to happen to a process, as opposed to what was decided for it. Each kind is told once.
struct Finding {
  enum class Kind { kParked, kPaged, kNotHeld, kNotParked, kNotPaged };

  Kind kind;
  JobId job;
  ProcessId process;
  std::string program;
  /// Why not.
  std::string obstacle{};
};

/// A compile, a build tool or one of its steps, which another program has started.
struct FoundJob {
  JobId job{};
  bool is_compile = false;
  std::string name{};
  std::vector<std::string> arguments{};
  std::string directory{};
  ProcessId parent{};
};

class TreeSampler {
 public:
  struct Request {
    Seconds now = 0;
    /// Their processes are theirs to look after.
    std::span<const RegistryEntry> other_builds{};
    bool with_swap = false;
    bool can_park = true;
    /// Finding out which processes feed each other takes time, and matters only when some may be held.
    bool with_pipes = false;
    /// It is called before each process is measured, and may hold processes.
    std::function<void()> meanwhile = [] {};
  };

  TreeSampler(ProcessTree& tree, ProcessControl& control, const Policy& policy)
      : tree_(tree), control_(control), policy_(policy) {}

  void start(JobId job, JobRoot root, Seconds now);
  /// From now on, each job that is found below `process` is passed to `adopt`, which gives it an id.
  void watch_below(ProcessId process, std::function<JobId(FoundJob)> adopt);
  [[nodiscard]] JobMeter& meter(JobId job) { return jobs_.at(job).meter; }
  /// Lets go of whatever is left of the job.
  JobMeasurement finish(JobId id, Seconds now);

  void sample(const Request& request);
  /// These are as of the last sample. Their texts are valid until the next call of a method that is not const.
  [[nodiscard]] std::span<const ProcessUsage> usage() const { return usage_; }
  [[nodiscard]] const Holdings& holdings() const { return holdings_; }
  [[nodiscard]] std::string_view program_of(ProcessId process) const;
  std::vector<Finding> take_findings() { return std::exchange(findings_, {}); }
  /// The jobs that were found, and have ended since.
  std::vector<JobId> take_ended_jobs() { return std::exchange(ended_jobs_, {}); }

  void hold(std::vector<ProcessId> ids, Seconds now);
  void release(ProcessId id, Seconds now);
  /// Kills the job's large processes, and asks the others to end. Those that have not soon after are killed too.
  void end(JobId job, Seconds now);
  /// Kills the compilers that are held, for a build that is given up.
  void kill_held_compilers();

 private:
  struct Job {
    JobRoot root;
    JobMeter meter;
    std::optional<Seconds> ended_at{};
    std::string obstacle_to_paging{};
    /// It was found, and its first process has gone or has become another job.
    bool is_over = false;
    std::vector<MeteredProcess> metered{};
  };
  struct Process {
    ProcessUsage usage{};
    std::uint64_t birth = 0;
    /// As the system gives it, and as its arguments do, which is not cut short.
    std::string name{};
    std::string program{};
    std::string architecture{};
    /// The job that was found to begin with it.
    JobId own_job{};
    bool is_compiler = false;
    bool is_under_compiler = false;
    bool only_preprocesses = false;
    /// Whether its descendants are under a time limit, and whether they are under a compiler or a compiler cache.
    bool limits_time = false;
    bool runs_compilers = false;
    std::optional<std::vector<PipeEnd>> pipes{};
    bool is_held = false;
    /// How long it was held between the last sample and `held_at`, which is when it was last held or sampled.
    Seconds held_for = 0;
    Seconds held_at = 0;
    bool refuses_paging = false;
    std::set<Finding::Kind> told{};
    bool is_seen = false;

    [[nodiscard]] Seconds time_held(Seconds now) const {
      return held_for + (is_held ? std::max(now - held_at, 0.0) : 0);
    }
    /// Without ptrace, a parent can see a hold. A compiler's driver puts up with that, but a script may not.
    [[nodiscard]] bool may_be_seen_held() const {
      return is_compiler && !usage.has_children && usage.role == Role::kCompiler;
    }
  };

  /// The first process of each job, and the compilers that sccache's daemon runs for one.
  std::map<ProcessId, JobId> find_roots(Seconds now);
  Process& identify(const ProcessSample& sample, const Process* parent, Seconds now);
  JobId assign_job(Process& process, Process* parent, JobId inherited);
  void classify(Process& process, const Process* parent, const Job& job);
  void measure(Process& process, const ProcessSample& sample, Job& job, const Request& request);
  void take_note(Process& process, const ProcessControl::State& state, const ProcessControl::Paging& paging);
  void group_by_pipes();
  void forget(Process& process);

  ProcessTree& tree_;
  ProcessControl& control_;
  Policy policy_;
  ProcessId watched_;
  std::function<JobId(FoundJob)> adopt_;
  std::map<JobId, Job> jobs_;
  std::map<ProcessId, Process> processes_;
  std::vector<ProcessUsage> usage_;
  Holdings holdings_;
  std::vector<Finding> findings_;
  std::vector<JobId> ended_jobs_;
  Seconds sampled_at_ = 0;
  std::vector<ProcessId> daemons_;
  Seconds daemons_sought_at_ = -1;
};

}  // namespace memninja
