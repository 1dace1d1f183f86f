// Finds the directories of this process's cgroups.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memninja {

/// Where a controller's files are for this process.
struct CgroupPath {
  /// Its own cgroup first, then each ancestor that is visible. Empty if the controller is not mounted.
  std::vector<std::string> directories;
  bool unified = false;  ///< cgroup v2.
};

/// `root` is put before every path, so that tests can supply a tree of their own.
CgroupPath find_cgroup(std::string_view controller, const std::string& root = "");

}  // namespace memninja
