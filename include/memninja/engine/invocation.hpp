// One whole run of the program, from the manifest to the exit code.

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "memninja/engine/builder.hpp"
#include "memninja/platform/jobserver.hpp"

namespace memninja {

/// One whole run of the program: brings the manifest up to date, then builds the targets.
class Invocation {
 public:
  /// `folder` may be null.
  Invocation(Disk& disk, std::string manifest, BuildOptions options, RunFolder* folder)
      : disk_(disk), manifest_(std::move(manifest)), options_(std::move(options)), reporter_(options_, folder) {}

  /// Returns the exit code. Throws for bad input.
  int run(std::span<const std::string> targets);

  /// Where the time went, for `-d stats`.
  [[nodiscard]] const std::string& statistics() const { return statistics_; }

 private:
  void load();
  void start_scan();
  /// Returns whether it has changed.
  bool rebuild_manifest();
  void join_jobserver();
  int build_targets(std::span<const std::string> names);
  Builder::Result carry_out_plan(bool is_for_manifest);
  void time(std::string_view phase, const std::function<void()>& work);

  Disk& disk_;
  std::string manifest_;
  BuildOptions options_;
  std::unique_ptr<Jobserver> jobserver_;
  Reporter reporter_;
  std::unique_ptr<Workspace> workspace_;
  std::unique_ptr<Scanner> scanner_;
  std::unique_ptr<Plan> plan_;
  std::string statistics_;
};

}  // namespace memninja
