// `-t profiles`: export and import.

#include "memninja/base/arguments.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/profile/exchange.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

int tools::profiles(ToolCall& call) {
  std::string action;
  std::string path;
  Arguments arguments("memninja -t profiles", "Moves what memninja has learnt between machines, as JSON.");
  arguments.option("action", "export|import", action, "What to do");
  arguments.option("file", "FILE", path, "The file; an export without one is printed");
  if (!arguments.parse(call.arguments)) return 0;
  if (action != "export" && (action != "import" || path.empty()))
    fail("expected '-t profiles export [FILE]' or '-t profiles import FILE'");

  const bool exports = action == "export";
  ProfileStore store(ProfileStore::default_path());
  const std::vector<Profile> profiles = exports ? store.all() : read_profile_file(call.disk, path);
  if (!exports) store.save_all(profiles);
  if (!store.trouble().empty()) fail("the profile store cannot be used: {}", store.trouble());
  if (path.empty() || (exports && path == "-")) {
    print(profiles_to_json(profiles));
    return 0;
  }
  if (exports) call.disk.write(path, profiles_to_json(profiles));
  report_notice(text("{}ed {}", action, counted(profiles.size(), "profile")));
  return 0;
}

}  // namespace memninja
