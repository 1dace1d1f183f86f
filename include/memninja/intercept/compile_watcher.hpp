// Finds the compilers below this process, however they were started, and has the governor look after them. The steps
// that make or another build tool runs are governed too. The user's own programs and any memninja are left alone.

#pragma once

#include <map>
#include <mutex>

#include "memninja/governor/live_governor.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/record/recorder.hpp"
#include "memninja/record/run_folder.hpp"
#include "memninja/status/job_end.hpp"

namespace memninja {

class CompileWatcher {
 public:
  /// What has been seen so far.
  struct Totals {
    int running = 0;
    int finished = 0;
    /// Compiles that only try the compiler out, as CMake's do.
    int checks = 0;
    /// Set if the kernel killed one of them: the file, and what to tell the user.
    std::string killed_file{};
    std::string killed_message{};
  };

  /// It looks at nothing until `keep_watching` is called. `folder` may be null.
  CompileWatcher(RunFolder* folder, const std::optional<MemoryCap>& cap, const std::optional<std::string>& profiles);
  ~CompileWatcher() { governor_.stop_ticking(); }

  [[nodiscard]] bool can_park() { return governor_.can_park(); }
  /// Call it a few times a second.
  void keep_watching();
  /// Ends the watch. Compilers that are still held go on, unless the user `interrupted` the command.
  void stop(bool interrupted);

  [[nodiscard]] Totals totals();
  [[nodiscard]] Governor::Status status() { return governor_->status(); }
  /// What the user is to be told at once.
  std::vector<std::string> take_notices();
  /// Empty if memory was never short.
  [[nodiscard]] std::string summary();

 private:
  struct Watched {
    FoundJob found;
    ProfiledCommand profiled{};
    JobSpec spec{};
  };

  void take_news();
  void adopt(FoundJob found);
  void finish(const Watched& watched);
  /// Empty for a job that is no compile.
  [[nodiscard]] std::string name_of_compile(JobId job) const;

  RunFolder* folder_;
  Profiler profiler_;
  std::string nvcc_flags_;
  std::string directory_ = current_directory();
  std::map<JobId, Watched> watched_;
  /// It is made when the first job is seen, so that a command that compiles nothing leaves no record.
  std::optional<Recorder> recorder_;
  std::mutex mutex_;
  Totals totals_;
  std::vector<std::string> notices_;
  MemorySummary summary_;
  LiveGovernor governor_;
  /// It takes the news. That reads and writes files, and the governor must not wait for a disk.
  StoppableThread thread_;
};

}  // namespace memninja
