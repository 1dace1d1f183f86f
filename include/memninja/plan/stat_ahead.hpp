// Reads the mtimes of files on a second thread, before the scanner asks for them.

#pragma once

#include <atomic>
#include <stop_token>
#include <vector>

#include "memninja/logs/deps_log.hpp"

namespace memninja {

/// The mtimes of the paths in the deps log, which are most of a project's files. One thread fills it while another
/// parses the manifest; whichever needs a path first stats it.
class StatAhead {
 public:
  /// `deps` must not change while `fill` runs.
  StatAhead(Disk& disk, const DepsLog& deps);

  /// Stats every path, from the end so as to meet a reader that starts at the front.
  void fill(const std::stop_token& stop);

  Mtime mtime(std::string_view path);

 private:
  Mtime mtime(LoggedPathId id);

  Disk& disk_;
  const DepsLog& deps_;
  std::vector<std::atomic<Mtime>> mtimes_;
};

}  // namespace memninja
