// Reads and writes `.ninja_log`.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "memninja/base/arena.hpp"
#include "memninja/base/string_index.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

/// `.ninja_log`: for each output, when its command last succeeded and with what hash.
class BuildLog {
 public:
  struct Entry {
    std::string_view path;
    std::int64_t start_ms = 0;
    std::int64_t end_ms = 0;
    Mtime mtime = 0;
    std::uint64_t hash = 0;
  };

  /// Reads the log and changes nothing on disk. A missing log is an empty one.
  BuildLog(Disk& disk, std::string path);

  /// The warning to give if the file is of a version that cannot be read; else empty.
  [[nodiscard]] std::string_view fault() const { return fault_; }
  /// Deletes a file that could not be read.
  void repair();

  [[nodiscard]] const Entry* find(std::string_view path) const;
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  /// Ninja 1.11 and older log the outputs' mtime, where later versions log the command's start.
  [[nodiscard]] bool logs_output_mtime() const { return version_ == 5; }
  /// The hash that this log's version gives a command.
  [[nodiscard]] std::uint64_t hash(std::string_view command) const;
  /// Accepts either hash, since ninja 1.11 appends its own to a log of any version.
  [[nodiscard]] bool matches(const Entry& entry, std::string_view command) const;

  void record(Entry entry);
  /// Makes the entry for `path`, if there is one, match no command.
  void disown(std::string_view path) {
    if (find(path) != nullptr) record({path});
  }
  /// Lets another program replace the file; the next `record` opens it by name again.
  void close() { file_.reset(); }

  [[nodiscard]] bool is_bloated() const { return lines_ > 100 && lines_ > 3 * entries_.size(); }
  /// Rewrites the file with one line for each entry that `keep` accepts, and perhaps changes.
  void rewrite(const std::function<bool(Entry&)>& keep);

 private:
  void parse(std::string_view content);
  void remember(const Entry& entry);
  [[nodiscard]] std::string header() const;

  Disk& disk_;
  std::string path_;
  Buffer content_;
  Arena arena_;
  int version_ = 7;
  std::string_view fault_;
  std::vector<Entry> entries_;
  StringIndex index_;
  std::size_t lines_ = 0;
  bool ends_mid_line_ = false;
  std::unique_ptr<Appender> file_;
};

}  // namespace memninja
