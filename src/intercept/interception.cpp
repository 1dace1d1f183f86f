// Puts memninja in ninja's place for a command and all that it starts.

#include "memninja/intercept/interception.hpp"

#include <filesystem>

#include "memninja/base/diagnostics.hpp"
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

/// Comparing the two programs would take half of memninja-run's start, so a note says which file the copy is of.
void install_copy(const std::string& path, const std::string& source, const std::string& note_path) {
  Disk& disk = real_disk();
  const auto describe = [&](const std::string& file) {
    const FileIdentity identity = disk.identity(file);
    return text("{} {} {} {}\n", identity.id, identity.size, disk.mtime(file), file);
  };
  const std::string original = "v1\n" + describe(source);
  if (is_safe_from_other_users(path) && disk.read(note_path).bytes.view() == original + describe(path)) return;
  const FileContent content = disk.read(source);
  if (content.error) fail("cannot read {}: {}", source, content.error.message());
  install(path, content.bytes.view());
  try {
    install(note_path, original + describe(path));
  } catch (const Error& error) {
    diagnose("the stand-in will be compared again: {}", error.what());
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
std::string install_in(const std::string& place, const std::string& memninja) {
  // A home may be shared by machines of different kinds.
  std::string directory = text("{}/stand-in-{}", place, machine_architecture());
  if (!make_private_directory(directory) || !make_private_directory(directory + "/bin"))
    fail("{} cannot be made private", directory);
  directory = std::filesystem::canonical(directory);
  if (!is_safe_from_other_users(directory + "/bin")) fail("other users could change {}", directory);
  if (directory.find_first_of(" :$") != std::string::npos) fail("the loader cannot take the path {}", directory);
  install_copy(directory + "/bin/ninja", memninja, directory + "/copied-from");
  install(directory + "/preload.so", kPreloadLibrary);
  return directory;
}

}  // namespace

Interception prepare_interception() {
  const std::string program = join_path(parent_path(own_executable()), "memninja");

  Interception result;
  for (const std::string& place : private_places(data_directory())) {
    try {
      const std::string directory = install_in(place, program);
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
