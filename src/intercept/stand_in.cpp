// Keeps a copy of memninja under the name of ninja, in a private directory.

#include "memninja/intercept/stand_in.hpp"

#include "memninja/base/diagnostics.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/file_path.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"
#include "memninja/platform/private_files.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

void install_file(const std::string& path, std::string_view content) {
  Disk& disk = real_disk();
  if (is_safe_from_other_users(path) && disk.read(path).bytes.view() == content) return;
  const std::string temporary = text("{}.{}", path, own_process().value);
  try {
    disk.write(temporary, content);
    std::filesystem::permissions(file_path(temporary), std::filesystem::perms::owner_all);
    disk.rename(temporary, path);
  } catch (const std::exception&) {
    disk.remove(temporary);
    throw;
  }
}

namespace {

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
  install_file(path, content.bytes.view());
  try {
    install_file(note_path, original + describe(path));
  } catch (const Error& error) {
    diagnose("the stand-in will be compared again: {}", error.what());
  }
}

}  // namespace

std::string install_stand_in(const std::string& place) {
  // A home may be shared by machines of different kinds.
  std::string directory = text("{}/stand-in-{}", place, machine_architecture());
  if (!make_private_directory(directory) || !make_private_directory(directory + "/bin"))
    fail("{} cannot be made private", directory);
  directory = std::filesystem::canonical(file_path(directory)).generic_string();
  if (!is_safe_from_other_users(directory + "/bin")) fail("other users could change {}", directory);
  install_copy(text("{}/bin/ninja{}", directory, kProgramSuffix),
               text("{}/memninja{}", parent_path(own_executable()), kProgramSuffix), directory + "/copied-from");
  return directory;
}

std::string extended_list(const char* variable, std::string_view item, bool in_front, const char* if_unset) {
  constexpr char kSeparator = kOnWindows ? ';' : ':';
  const std::string list = environment(variable).value_or(if_unset);
  if (list.empty()) return std::string(item);
  if (in_front) return list.starts_with(item) ? list : text("{}{}{}", item, kSeparator, list);
  return contains(list, item) ? list : text("{}{}{}", list, kSeparator, item);
}

}  // namespace memninja
