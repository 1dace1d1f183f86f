#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memninja/base/units.hpp"
#include "memninja/platform/descriptor.hpp"

namespace memninja {

/// A file that lists the outputs of running jobs, so that if memninja dies, what they half wrote is not taken for
/// finished. Trouble with it never fails a build.
class Journal {
 public:
  struct Output {
    std::string_view path;
    /// It is removed unless its mtime is still this.
    Mtime before;
  };

  explicit Journal(std::string path);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  void begin(std::uint32_t job, std::span<const Output> outputs);
  void end(std::uint32_t job);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// For the guardian to keep open. While it does, `recover` waits.
  [[nodiscard]] Descriptor open_for_guardian() const;

  /// If a dead build left a journal, removes what it had not finished, and returns what could not be removed.
  static std::optional<std::vector<std::string>> recover(const std::string& path);
  /// The same, for the guardian of the dead build.
  static void recover_as_guardian(const std::string& path);

 private:
  void append(const std::string& lines);

  std::string path_;
  Descriptor file_;
  int process_;
};

}  // namespace memninja
