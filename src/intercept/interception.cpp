// Puts memninja in ninja's place for a command and all that it starts.

#include "memninja/intercept/interception.hpp"

#include <filesystem>

#include "memninja/base/embed.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/base/version.hpp"
#include "memninja/platform/private_files.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/record/run_folder.hpp"

namespace memninja {

MEMNINJA_EMBED(kPreloadLibrary, MEMNINJA_PRELOAD_LIBRARY);

namespace {

constexpr const char* kDefaultPath = "/usr/local/bin:/usr/bin:/bin";

void install(const std::string& path, std::string_view content) {
  Disk& disk = real_disk();
  if (is_safe_from_other_users(path) && disk.read(path).bytes.view() == content) return;
  const std::string temporary = text("{}.{}", path, own_process().value);
  try {
    disk.write(temporary, content);
    std::filesystem::permissions(temporary, std::filesystem::perms::owner_all);
    disk.rename(temporary, path);
  } catch (const std::exception&) {
    disk.remove(temporary);
    throw;
  }
}

/// The user's own list with `item` at one end, unless it has it already.
std::string extended(const char* variable, std::string_view item, bool in_front, const char* if_unset = "") {
  const std::string list = environment(variable).value_or(if_unset);
  if (list.empty()) return std::string(item);
  if (in_front) return list.starts_with(item) ? list : text("{}:{}", item, list);
  return contains(list, item) ? list : text("{}:{}", list, item);
}

/// The stand-in comes last on PATH, so that CMake remembers a real ninja where there is one.
Variables variables_for(const std::string& directory) {
  const std::string stand_in = directory + "/bin/ninja";
  return {{"MEMNINJA_STAND_IN", stand_in},
          {"LD_PRELOAD", extended("LD_PRELOAD", directory + "/preload.so", false)},
          {"ASAN_OPTIONS", extended("ASAN_OPTIONS", "verify_asan_link_order=0", true)},
          {"PATH", extended("PATH", directory + "/bin", false, kDefaultPath)}};
}

/// Whether a program that is called ninja turns into memninja.
bool is_intercepted(Variables variables) {
  variables[RunFolder::kVariable] = "";
  return contains(output_of("/bin/sh", {"ninja", "--version"}, variables), kVersionLine);
}

/// Throws with the reason if `place` will not do.
std::string install_in(const std::string& place, std::string_view memninja) {
  // A home may be shared by machines of different kinds.
  std::string directory = text("{}/stand-in-{}", place, machine_architecture());
  if (!make_private_directory(directory) || !make_private_directory(directory + "/bin"))
    fail("{} cannot be made private", directory);
  directory = std::filesystem::canonical(directory);
  if (!is_safe_from_other_users(directory + "/bin")) fail("other users could change {}", directory);
  if (directory.find_first_of(" :$") != std::string::npos) fail("the loader cannot take the path {}", directory);
  install(directory + "/bin/ninja", memninja);
  install(directory + "/preload.so", kPreloadLibrary);
  return directory;
}

}  // namespace

Interception prepare_interception() {
  const std::string program = join_path(parent_path(own_executable()), "memninja");
  const FileContent memninja = real_disk().read(program);
  if (memninja.error) fail("cannot read {}: {}", program, memninja.error.message());

  Interception result;
  for (const std::string& place : private_places(data_directory())) {
    try {
      const std::string directory = install_in(place, memninja.bytes.view());
      Variables variables = variables_for(directory);
      if (is_intercepted(variables)) return {std::move(variables), ""};
      result.variables["PATH"] = extended("PATH", directory + "/bin", true, kDefaultPath);
      result.trouble = "this system does not preload libraries from " + place;
    } catch (const std::exception& error) {
      if (result.trouble.empty()) result.trouble = error.what();
    }
  }
  if (result.trouble.empty()) result.trouble = "there is no private directory to work in";
  return result;
}

}  // namespace memninja
