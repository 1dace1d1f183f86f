// `-t recompact`.

#include "memninja/tools/tool.hpp"

namespace memninja {

int tools::recompact(ToolCall& call) {
  Workspace& workspace = call.workspace();
  if (!call.options.dry_run) workspace.recompact();
  return 0;
}

}  // namespace memninja
