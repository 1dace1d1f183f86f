// Finds the processes of each running job, says what kind each one is, and measures them.

#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "memninja/governor/job_meter.hpp"
#include "memninja/governor/shared_budget.hpp"
#include "memninja/platform/process_control.hpp"
#include "memninja/platform/process_tree.hpp"

namespace memninja {

/// Where a job's processes are.
struct JobRoot {
  ProcessId process{};
  bool is_console = false;
  /// If sccache's daemon compiles for the job: the source and the directory by which to know those compilers.
  std::string daemon_source{};
  std::string directory{};
  /// Its compilers become jobs of their own. Until then they are governed with it, but their memory is not its own.
  bool hands_over_compilers = false;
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

class TreeSampler {
 public:
  TreeSampler(ProcessTree& tree, ProcessControl& control) : tree_(tree), control_(control) {}

  void start(JobId job, JobRoot root, Seconds now, bool is_widened);
  /// Lets go of whatever is left of the job.
  JobMeasurement finish(JobId id, Seconds now);

  /// Measures every job. The processes of `other_builds` are theirs to look after. `between_jobs` may hold processes.
  void sample(Seconds now, const std::vector<RegistryEntry>& other_builds, bool with_swap, bool can_park,
              const std::function<void()>& between_jobs);
  /// These are as of the last sample. Their texts are valid until the next call of a method that is not const.
  [[nodiscard]] std::vector<ProcessUsage> usage() const;
  [[nodiscard]] Holdings holdings() const;
  [[nodiscard]] std::size_t process_count() const { return processes_.size(); }
  [[nodiscard]] std::string_view program_of(ProcessId process) const;

  std::vector<Finding> take_findings() { return std::exchange(findings_, {}); }

  /// A process that is no compiler may be left running while it stays `small` and starts no other.
  void hold(std::vector<ProcessId> ids, Seconds now, Bytes small = 0);
  /// Returns false if the process has gone.
  bool release(ProcessId id, Seconds now);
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
  };
  struct Process {
    ProcessUsage usage{};
    std::uint64_t birth = 0;
    /// As the system gives it, and as its arguments do, which is not cut short.
    std::string name{};
    std::string program{};
    std::string architecture{};
    bool is_compiler = false;
    bool only_preprocesses = false;
    /// Whether its descendants are under a time limit, and whether they are under a compiler or a compiler cache.
    bool limits_time = false;
    bool runs_compilers = false;
    bool is_held = false;
    /// How long it was held between the last sample and `held_at`, which is when it was last held or sampled.
    Seconds held_for = 0;
    Seconds held_at = 0;
    bool refuses_paging = false;
    std::set<Finding::Kind> told{};
    Bytes outside_ram = 0;
    std::uint64_t last_sample = 0;

    [[nodiscard]] Seconds time_held(Seconds now) const {
      return held_for + (is_held ? std::max(now - held_at, 0.0) : 0);
    }
    /// Without ptrace, a parent can see a hold. A compiler's driver puts up with that, but a script may not.
    [[nodiscard]] bool may_be_seen_held() const {
      return is_compiler && !usage.has_children && usage.role == Role::kCompiler;
    }
  };

  /// The compilers that sccache's daemon runs, by the job that each is for.
  std::multimap<JobId, ProcessId> find_daemon_compilers(Seconds now);
  std::vector<MeteredProcess> take_in(JobId id, Job& job, const std::vector<ProcessSample>& samples, Seconds now,
                                      bool can_park);
  Process& identify(const ProcessSample& sample, JobId job);
  void read_control_state(Process& process, const ProcessSample& sample);
  void take_note(Process& process, const ProcessControl::State& state, const ProcessControl::Paging& paging);
  template <class Matches>
  void forget_processes(Matches&& matches);

  ProcessTree& tree_;
  ProcessControl& control_;
  std::map<JobId, Job> jobs_;
  std::map<ProcessId, Process> processes_;
  std::vector<Finding> findings_;
  std::uint64_t samples_ = 0;
  Seconds sampled_at_ = 0;
  Bytes largest_mapped_ = 0;
  std::vector<ProcessId> daemons_;
  Seconds daemons_sought_at_ = -1;
};

}  // namespace memninja
