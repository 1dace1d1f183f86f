// What every `-t` tool is given.

#include "memninja/tools/tool.hpp"

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/engine/targets.hpp"
#include "memninja/plan/dyndep_loader.hpp"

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

OptionReader ToolCall::read_options(const char* letters, std::vector<OptionReader::LongOption> long_options) const {
  return {name_, arguments, letters, std::move(long_options)};
}

int print_tool_usage(std::string_view form, std::string_view options) {
  print(text("usage: {} -t {}\n\n{}", program_name(), form, options));
  return 1;
}

}  // namespace memninja
