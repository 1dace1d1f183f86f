// Finds the directories of this process's cgroups.

#include "cgroup.hpp"

#include <unistd.h>

#include <optional>

#include "descriptor.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

namespace {

bool lists(std::string_view list, std::string_view item, std::string_view separators = ",") {
  const auto items = split(list, separators);
  return std::ranges::find(items, item) != items.end();
}

/// mountinfo writes a space, tab, newline or backslash as three octal digits.
std::string unescape_mount_path(std::string_view field) {
  std::string path(take_until(field, '\\'));
  while (field.size() >= 3) {
    path += static_cast<char>(leading_number<int>(field.substr(0, 3), 8));
    field.remove_prefix(3);
    path += take_until(field, '\\');
  }
  return path;
}

/// The cgroup `depth` levels under `directory` that has this process at `inner` below it.
std::optional<std::string> search_cgroups(const std::string& directory, int depth, std::string_view inner) {
  if (depth == 0) {
    const std::string candidate = canonical_path(directory + std::string(inner));
    return lists(read_kernel_file(candidate + "/cgroup.procs"), std::to_string(::getpid()), "\n")
               ? std::optional(candidate)
               : std::nullopt;
  }
  for (const std::string& path : list_directory(directory)) {
    if (auto found = search_cgroups(path, depth - 1, inner)) return found;
  }
  return std::nullopt;
}

/// `mounted` is the cgroup that appears at `mount_point`. Both it and `own` are relative to the cgroup namespace.
std::optional<std::string> directory_under(const std::string& mount_point, std::string_view mounted,
                                           std::string_view own) {
  if (mounted == "/") mounted = "";
  if (own == mounted || own.starts_with(std::string(mounted) + "/")) {
    own.remove_prefix(mounted.size());
    return own.starts_with("/..") ? mount_point : canonical_path(mount_point + std::string(own));
  }
  // A mount made outside the namespace shows only how far above us it is.
  int depth = 0;
  for (; mounted.starts_with("/.."); ++depth) mounted.remove_prefix(3);
  return depth > 0 && mounted.empty() ? search_cgroups(mount_point, depth, own) : std::nullopt;
}

}  // namespace

CgroupPath find_cgroup(std::string_view controller, const std::string& root) {
  CgroupPath found;
  std::string_view own;
  const std::string memberships = read_kernel_file(root + "/proc/self/cgroup");
  for (std::string_view line : split(memberships, "\n")) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (lists(controllers, controller) || (controllers.empty() && own.empty())) {
      own = line;
      found.unified = controllers.empty();
    }
  }
  if (own.empty()) return found;

  const std::string mounts = read_kernel_file(root + "/proc/self/mountinfo");
  const auto lines = split(mounts, "\n");
  // A later mount hides an earlier one at the same place.
  for (auto line = lines.rbegin(); line != lines.rend() && found.directories.empty(); ++line) {
    if (!contains(*line, found.unified ? " - cgroup2 " : " - cgroup ")) continue;
    const auto fields = split(*line, " ");
    if (fields.size() < 5 || (!found.unified && !lists(fields.back(), controller))) continue;
    const std::string mount_point = root + unescape_mount_path(fields[4]);
    const auto directory = directory_under(mount_point, unescape_mount_path(fields[3]), own);
    if (!directory) continue;
    for (std::string_view level = *directory; level.size() >= mount_point.size(); level = parent_path(level))
      found.directories.emplace_back(level);
  }
  return found;
}

}  // namespace memninja
