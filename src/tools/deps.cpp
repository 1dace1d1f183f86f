// `-t deps`.

#include "memninja/base/messages.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

int tools::deps(ToolCall& call) {
  const DepsLog& log = call.workspace().deps_log();
  const Graph& graph = call.graph();
  std::vector<std::string_view> outputs;
  if (call.arguments.empty()) {
    for (std::size_t i = 0; i < log.path_count(); ++i) {
      if (const std::string_view path = log.path(LoggedPathId::at(i)); logs_deps(graph, graph.find(path)))
        outputs.push_back(path);
    }
  } else {
    for (const NodeId target : call.targets(call.arguments)) outputs.push_back(graph.path(target));
  }

  for (const std::string_view output : outputs) {
    const DepsLog::Record* record = log.find(log.find_path(output));
    if (record == nullptr) {
      print(text("{}: deps not found\n", output));
      continue;
    }
    const Mtime mtime = call.disk.mtime(output);
    print(text("{}: #deps {}, deps mtime {} ({})\n", output, record->inputs.size(), record->mtime,
               mtime == 0 || mtime > record->mtime ? "STALE" : "VALID"));
    for (const LoggedPathId input : record->inputs) print(text("    {}\n", log.path(input)));
    print("\n");
  }
  return 0;
}

}  // namespace memninja
