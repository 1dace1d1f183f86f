// Loads a manifest and its logs.

#include "memninja/engine/workspace.hpp"

#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/threads.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/logs/journal.hpp"
#include "memninja/parse/manifest.hpp"

namespace memninja {

Workspace::Workspace(Disk& disk, std::string_view manifest, bool keep_phony_cycles, bool wants_logs) : disk_(disk) {
  ManifestOptions options{.read = [&](std::string_view path) { return disk.read_text(path); },
                          .warn = report_warning,
                          .keep_phony_cycles = keep_phony_cycles};
  if (wants_logs) options.on_long_manifest = [this] { start_reading_ahead(); };
  // Most builds set no `builddir`, so their logs can be read while the manifest is.
  constexpr Bytes kWorthAThread = 64 * kKiB;
  if (wants_logs && disk.identity(".ninja_deps").size > kWorthAThread) start_reading_ahead();
  parse_manifest(graph_, manifest, options);
}

std::string Workspace::state_path(std::string_view name) const {
  return join_path(graph_.root_scope().variable("builddir"), name);
}

void Workspace::read_logs(const std::string& directory) {
  build_log_ = std::make_unique<BuildLog>(disk_, join_path(directory, ".ninja_log"));
  deps_log_ = std::make_unique<DepsLog>(disk_, join_path(directory, ".ninja_deps"));
}

void Workspace::start_reading_ahead() {
  const std::string directory(graph_.root_scope().variable("builddir"));
  if (directory_read_ahead_ == directory) return;
  drop_stat_ahead();
  std::packaged_task<void()> reading([this, directory] {
    read_logs(directory);
    stat_ahead_ = std::make_unique<StatAhead>(disk_, *deps_log_);
  });
  std::future<void> done = reading.get_future();
  try_to_start_thread([&] {
    helper_ = std::jthread([this, reading = std::move(reading)](const std::stop_token& stop) mutable {
      reading();
      if (stat_ahead_) stat_ahead_->fill(stop);
    });
    logs_read_ = std::move(done);
    directory_read_ahead_ = directory;
  });
}

void Workspace::drop_stat_ahead() {
  helper_ = {};
  stat_ahead_.reset();
}

void Workspace::renew_stat_ahead() {
  drop_stat_ahead();
  if (!directory_read_ahead_) return;
  stat_ahead_ = std::make_unique<StatAhead>(disk_, *deps_log_);
  try_to_start_thread(
      [this] { helper_ = std::jthread([this](const std::stop_token& stop) { stat_ahead_->fill(stop); }); });
}

void Workspace::open_logs(bool may_write) {
  const std::string directory(graph_.root_scope().variable("builddir"));
  if (may_write && !directory.empty()) disk_.make_parent_directories(directory + "/.");
  if (directory_read_ahead_ == directory) {
    logs_read_.get();
  } else {
    drop_stat_ahead();
    read_logs(directory);
  }
  for (const std::string_view fault : {build_log_->fault(), deps_log_->fault()}) {
    if (!fault.empty()) report_warning(fault);
  }
  if (!may_write) return;

  const auto recovered = Journal::recover(directory);
  if (!recovered && build_log_->fault().empty() && deps_log_->fault().empty() && !build_log_->is_bloated() &&
      !deps_log_->is_bloated())
    return;
  drop_stat_ahead();
  build_log_->repair();
  deps_log_->repair();
  for (const std::string& path : recovered.value_or(std::vector<std::string>())) build_log_->disown(path);
  if (build_log_->is_bloated()) recompact_build_log();
  if (deps_log_->is_bloated()) recompact_deps_log();
  renew_stat_ahead();
}

void Workspace::recompact() {
  drop_stat_ahead();
  recompact_build_log();
  recompact_deps_log();
}

void Workspace::recompact_build_log() {
  build_log_->rewrite([&](const BuildLog::Entry& entry) {
    const NodeId node = graph_.find(entry.path);
    return (node && graph_.nodes[node].producer) || disk_.mtime(entry.path) != 0;
  });
}

void Workspace::recompact_deps_log() {
  deps_log_->rewrite([&](std::string_view output) { return logs_deps(graph_, graph_.find(output)); });
}

}  // namespace memninja
