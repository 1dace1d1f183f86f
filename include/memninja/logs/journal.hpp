// Lists the outputs of running jobs, so that if memninja dies, what they half wrote is not taken for finished.
// Each build has a file of its own, so builds that share a directory need not agree on anything.

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memninja/base/ids.hpp"
#include "memninja/base/units.hpp"
#include "memninja/platform/shared_file.hpp"

namespace memninja {

class Journal {
 public:
  struct Output {
    std::string_view path;
    /// After a crash it is removed, unless its mtime is still this.
    Mtime before;
  };

  /// `directory` is where the build's logs are. The file is created when the first job begins.
  explicit Journal(const std::string& directory);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Makes the next build wait for this process, which ends the jobs of a dead one.
  void name_guardian(ProcessId guardian);

  /// Throws if it cannot be written down, and then the job must not start.
  void begin(std::uint32_t job, std::span<const Output> outputs);
  void end(std::uint32_t job);

  /// Removes what dead builds left unfinished. Returns nothing if there were none, and otherwise the outputs that are
  /// still there and must count as out of date.
  static std::optional<std::vector<std::string>> recover(const std::string& directory);
  /// Does the same for the one journal at `path`, whose build is known to be dead.
  static void recover_as_guardian(const std::string& path);

 private:
  std::error_code create();

  std::string path_;
  ProcessId guardian_;
  std::unique_ptr<SharedFile> file_;
};

}  // namespace memninja
