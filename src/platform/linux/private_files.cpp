// Directories and files that no other user can read or replace.

#include "memninja/platform/private_files.hpp"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "descriptor.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/base/format.hpp"
#include "memninja/base/path.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

namespace {

/// Many systems give each user a group of their own and let it write. The files are read directly, because a static
/// program has no name service.
bool is_own_group(gid_t id) {
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;
  const File users(std::fopen("/etc/passwd", "re"), std::fclose);
  const File groups(std::fopen("/etc/group", "re"), std::fclose);
  if (!users || !groups) return false;
  std::string name;
  while (const passwd* user = ::fgetpwent(users.get())) {
    if (user->pw_uid == ::geteuid()) name = user->pw_name;
  }
  while (const group* entry = ::fgetgrent(groups.get())) {
    if (entry->gr_gid == id) return name == entry->gr_name && entry->gr_mem[0] == nullptr;
  }
  return false;
}

bool others_can_write(const struct stat& status) {
  return (status.st_mode & S_IWOTH) != 0 || ((status.st_mode & S_IWGRP) != 0 && !is_own_group(status.st_gid));
}

std::optional<std::string> xdg_directory(const char* variable, std::string_view in_home) {
  // The XDG specification has relative paths ignored.
  if (const auto base = setting(variable); base && base->starts_with('/')) return *base + "/memninja";
  if (const auto home = setting("HOME"); home && home->starts_with('/')) return text("{}/{}/memninja", *home, in_home);
  return std::nullopt;
}

}  // namespace

bool make_private_directory(const std::string& path) {
  if (::mkdir(path.c_str(), 0700) != 0 && errno == ENOENT && !parent_path(path).empty()) {
    make_private_directory(std::string(parent_path(path)));
    ::mkdir(path.c_str(), 0700);
  }
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         !others_can_write(status);
}

bool is_safe_from_other_users(const std::string& path) {
  std::error_code error;
  std::filesystem::path place = std::filesystem::canonical(path, error);
  for (bool is_target = true; !error; is_target = false, place = place.parent_path()) {
    struct stat status{};
    if (::stat(place.c_str(), &status) != 0 || (status.st_uid != 0 && status.st_uid != ::geteuid())) return false;
    // In a sticky directory such as /tmp, only its owner can move an entry.
    if (others_can_write(status) && (is_target || (status.st_mode & S_ISVTX) == 0)) return false;
    if (place == place.root_path()) return true;
  }
  return false;
}

std::optional<std::string> cache_directory() { return xdg_directory("XDG_CACHE_HOME", ".cache"); }
std::optional<std::string> data_directory() { return xdg_directory("XDG_DATA_HOME", ".local/share"); }

std::optional<std::string> private_directory_in(std::string_view parent) {
  std::string path = text("{}/memninja-{}", parent, ::geteuid());
  if (!is_writable(parent) || !make_private_directory(path)) return std::nullopt;
  return path;
}

std::vector<std::string> private_places(const std::optional<std::string>& best) {
  std::vector<std::string> places;
  if (best) places.push_back(*best);
  for (const std::string_view parent : {"/var/tmp", "/tmp"}) {
    if (const auto own = private_directory_in(parent)) places.push_back(*own);
  }
  return places;
}

}  // namespace memninja
