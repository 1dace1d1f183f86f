// `-t profiles`: list, forget, export and import.

#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "memninja/base/arguments.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/file_path.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/engine/job_catalog.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/profile/exchange.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

namespace {

using KeyPart = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;

/// What the manifest in `directory` would look up, which finds imported profiles too. Empty if it has none.
std::set<KeyPart> keys_of_manifest(Disk& disk, const std::string& directory) {
  std::set<KeyPart> keys;
  if (disk.identity(join_path(directory, "build.ninja")).size == 0) return keys;
  const std::string before = current_directory();
  change_directory(directory);
  Workspace workspace(disk, "build.ninja", false, false);
  Profiler profiler(std::nullopt);
  for (std::size_t i = 0; i < workspace.graph().edges.size(); ++i) {
    const JobKey key = describe_edge(workspace.graph(), EdgeId::at(i), profiler, directory).key;
    keys.insert({{key.place, key.flags, key.variant}, {key.content, key.flags, key.variant}});
  }
  change_directory(before);
  return keys;
}

/// `project` is a name from the list, or a directory in or below which it was built.
void keep_only_project(std::vector<Profile>& profiles, Disk& disk, const std::string& project) {
  const std::string directory = canonical_path(
      std::filesystem::weakly_canonical(file_path(join_path(current_directory(), project))).generic_string());
  const std::set<KeyPart> keys = keys_of_manifest(disk, directory);
  std::erase_if(profiles, [&](const Profile& profile) {
    const JobKey& key = profile.key;
    if (key.project == project || comparable_path(key.project + "/").starts_with(comparable_path(directory + "/")))
      return false;
    // Another build directory may compile the same files, and its profiles are its own.
    return is_absolute(key.project) || !(keys.contains({key.place, key.flags, key.variant}) ||
                                         keys.contains({key.content, key.flags, key.variant}));
  });
  if (profiles.empty())
    fail("there are no profiles of '{}'; '-t profiles list' names the projects", printable(project));
}

/// The store also has runs of earlier versions of each source.
void keep_only_latest(std::vector<Profile>& profiles) {
  std::set<std::pair<KeyPart, std::string>> seen;
  std::vector<Profile> latest;
  for (auto& profile : profiles | std::views::reverse) {
    const JobKey& key = profile.key;
    // Where the project has no name, the same place may stand for several files.
    if (key.project.starts_with('(') || !profile.run.complete ||
        seen.emplace(KeyPart{key.place, key.flags, key.variant}, key.project).second)
      latest.push_back(std::move(profile));
  }
  profiles.assign(std::make_move_iterator(latest.rbegin()), std::make_move_iterator(latest.rend()));
}

bool is_valid_request(std::string_view action, std::string_view path, std::string_view project) {
  return action == "export" || (action == "import" && !path.empty() && project.empty()) ||
         (path.empty() && (action == "list" || (action == "forget" && !project.empty())));
}

void list_projects(const std::vector<Profile>& profiles) {
  std::map<std::string, std::pair<int, Bytes>> projects;
  for (const Profile& profile : profiles) {
    auto& [count, peak] = projects[profile.key.project];
    ++count;
    peak = std::max(peak, profile.run.curve.peak());
  }
  print(text("{:>8} {:>10}  project\n", "profiles", "heaviest"));
  for (const auto& [name, figures] : projects)
    print(text("{:>8} {:>10}  {}\n", figures.first, format_bytes(figures.second), printable(name)));
}

void list_files(std::vector<Profile> profiles) {
  std::ranges::stable_sort(profiles, std::greater{}, [](const Profile& profile) { return profile.run.curve.peak(); });
  print(text("{:>10} {:>12}  file\n", "peak", "time"));
  for (const auto& [key, run] : profiles)
    print(text("{:>10} {:>12}  {}\n", format_bytes(run.curve.peak()),
               run.complete ? format_duration(run.curve.duration) : "killed", printable(key.name)));
}

}  // namespace

int tools::profiles(ToolCall& call) {
  std::string action;
  std::string path;
  std::string project;
  Arguments arguments("memninja -t profiles",
                      "Shows what memninja has learnt, forgets it, or moves it between machines.");
  arguments.option("action", "list|forget|export|import", action, "What to do");
  arguments.option("file", "FILE", path, "The JSON file; an export without one is printed");
  arguments.option("--project", "PROJECT", project, "Only this one: its directory, or its name in the list");
  if (!arguments.parse(call.arguments)) return 0;
  if (!is_valid_request(action, path, project) || (arguments.has("--project") && project.empty()))
    fail(
        "expected '-t profiles' with 'list [--project P]', 'forget --project P', 'export [FILE] [--project P]' or "
        "'import FILE'");

  ProfileStore store(ProfileStore::default_path());
  const auto check_store = [&] {
    if (!store.trouble().empty()) fail("the profile store cannot be used: {}", store.trouble());
  };
  std::vector<Profile> profiles = action == "import" ? read_profile_file(call.disk, path) : store.all();
  for (Profile& profile : profiles) {
    if (profile.key.project.empty()) profile.key.project = text("(from {})", file_name(path));
  }
  if (action == "import") store.save_all(profiles);
  check_store();
  if (!project.empty()) keep_only_project(profiles, call.disk, project);

  if (is_one_of(action, {"list", "export"})) keep_only_latest(profiles);
  if (action == "list") {
    project.empty() ? list_projects(profiles) : list_files(profiles);
  } else if (action == "export" && (path.empty() || path == "-")) {
    print(profiles_to_json(profiles));
  } else {
    if (action == "export") call.disk.write(path, profiles_to_json(profiles));
    if (action == "forget") store.forget(profiles);
    check_store();
    report_notice(text("{} {}", action == "forget" ? "forgot" : action + "ed", counted(profiles.size(), "profile")));
  }
  return 0;
}

}  // namespace memninja
