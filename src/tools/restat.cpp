// `-t restat`.

#include <set>

#include "memninja/base/path.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

int tools::restat(ToolCall& call) {
  OptionReader reader = call.read_options("h", {{"builddir", 'b', true}});
  std::string directory;
  while (const auto option = reader.next()) {
    if (option->code != 'b')
      return print_tool_usage(
          "restat [--builddir=DIR] [OUTPUT...]",
          "Without an operand, it updates every entry of .ninja_log.\n  --builddir=DIR  where that file is\n");
    directory = option->value;
  }
  const std::vector<std::string> names = reader.rest();
  const std::set<std::string_view> chosen(names.begin(), names.end());

  // CMake calls this before the manifest is complete, so `builddir` is not read from there.
  BuildLog log(call.disk, join_path(directory, ".ninja_log"));

  if (call.options.dry_run) return 0;
  log.repair();
  const auto mtime_of = call.disk.mtime_of_many();
  log.rewrite([&](BuildLog::Entry& entry) {
    if (chosen.empty() || chosen.contains(entry.path)) entry.mtime = mtime_of(entry.path);
    return true;
  });
  return 0;
}

}  // namespace memninja
