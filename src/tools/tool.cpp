// What every `-t` tool is given.

#include "memninja/tools/tool.hpp"

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/engine/targets.hpp"
#include "memninja/plan/dyndep_loader.hpp"
#include "memninja/record/record_file.hpp"
#include "memninja/record/run_folder.hpp"

namespace memninja {

Workspace& ToolCall::load(bool with_logs) {
  if (!workspace_) workspace_ = std::make_unique<Workspace>(disk, manifest_, options.keep_phony_cycles, false);
  if (with_logs && !std::exchange(has_logs_, true)) workspace_->open_logs(!options.dry_run);
  return *workspace_;
}

std::vector<NodeId> ToolCall::targets(std::span<const std::string> names) {
  Graph& loaded = graph();
  return find_targets(loaded, has_logs_ ? &workspace_->deps_log() : nullptr, names);
}

std::string ToolCall::load_dyndep_of(EdgeId edge) {
  const NodeId file = graph().edges[edge].dyndep;
  try {
    if (file && graph().nodes[file].dyndep_pending) load_dyndep(graph(), disk, file);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

BuildRecord ToolCall::record(bool last_run) {
  const bool has_manifest = disk.mtime(manifest_) != 0;
  if (!last_run) {
    // Most builds set no `builddir`, and a manifest can be slow to read.
    const std::string path =
        disk.mtime(kRecordName) != 0 || !has_manifest ? std::string(kRecordName) : load(false).state_path(kRecordName);
    if (disk.mtime(path) != 0) return with_nested_builds(read_record(disk, path));
    if (has_manifest)
      fail(
          "no build is recorded here yet; build with memninja first, or pass --last-run for the last build that "
          "memninja-run saw");
  }
  const auto folder = RunFolder::last_with_record();
  if (!folder)
    fail("no build is recorded {}; build with memninja or memninja-run first",
         last_run ? "by memninja-run" : "here or by memninja-run");
  return folder->read_records();
}

OptionReader ToolCall::read_options(const char* letters, std::vector<OptionReader::LongOption> long_options) const {
  return {name_, arguments, letters, std::move(long_options)};
}

int print_tool_usage(std::string_view form, std::string_view options) {
  print(text("usage: {} -t {}\n\n{}", program_name(), form, options));
  return 1;
}

}  // namespace memninja
