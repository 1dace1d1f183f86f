// `-t rules`.

#include <map>

#include "memninja/base/messages.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

int tools::rules(ToolCall& call) {
  bool describes = false;
  OptionReader reader = call.read_options("hd");
  while (const auto option = reader.next()) {
    if (option->code != 'd') return print_tool_usage("rules [-d]", "  -d  print each rule's description too\n");
    describes = true;
  }
  std::map<std::string_view, const Rule*> sorted;
  for (const auto& [name, rule] : call.graph().root_scope().own_rules()) sorted[name] = &rule;
  for (const auto& [name, rule] : sorted) {
    const auto& description = rule->binding(RuleKey::kDescription);
    print(describes && description ? text("{}: {}\n", name, description->unexpanded()) : text("{}\n", name));
  }
  return 0;
}

}  // namespace memninja
