// Reads and writes `.ninja_deps`.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memninja/base/arena.hpp"
#include "memninja/base/ids.hpp"
#include "memninja/base/string_index.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

using LoggedPathId = Id<struct LoggedPathTag>;

/// `.ninja_deps`: the inputs that each output's command reported. Records are read in place.
class DepsLog {
 public:
  struct Record {
    Mtime mtime = 0;
    std::span<const LoggedPathId> inputs{};
  };

  /// Reads the log up to any damage and changes nothing on disk. A missing log is an empty one.
  DepsLog(Disk& disk, std::string path);

  /// The warning to give if the file is damaged; else empty.
  [[nodiscard]] std::string_view fault() const { return fault_; }
  /// Cuts off the damaged part of the file.
  void repair();

  [[nodiscard]] std::size_t path_count() const { return paths_.size(); }
  [[nodiscard]] std::string_view path(LoggedPathId id) const { return paths_[id].path; }
  [[nodiscard]] LoggedPathId find_path(std::string_view path) const { return {index_.find(path)}; }
  [[nodiscard]] const Record* find(LoggedPathId output) const {
    return output && paths_[output].record ? &*paths_[output].record : nullptr;
  }
  /// Changes whenever the ids of paths do.
  [[nodiscard]] int generation() const { return generation_; }

  void record(std::string_view output, Mtime mtime, std::span<const std::string_view> inputs);

  [[nodiscard]] bool is_bloated() const { return records_ > 1000 && records_ > 3 * outputs_; }
  /// Rewrites the file with the last record of each output that `keep` accepts.
  void rewrite(const std::function<bool(std::string_view output)>& keep);

 private:
  struct LoggedPath {
    std::string_view path;
    std::optional<Record> record{};
  };

  void forget();
  void load();
  bool read_path(std::string_view payload);
  bool read_record(std::string_view payload);
  void remember(LoggedPathId output, Record record);
  /// Appends the bytes of a record, and of any new paths, to `out`.
  void encode(std::string& out, std::string_view output, Mtime mtime, std::span<const std::string_view> inputs);
  LoggedPathId encode_path(std::string& out, std::string_view path);

  Disk& disk_;
  std::string path_;
  /// Every version of the file that was read, since callers keep views of paths.
  std::vector<Buffer> contents_;
  Arena arena_;
  Table<LoggedPathId, LoggedPath> paths_;
  StringIndex index_;
  std::size_t records_ = 0;
  std::size_t outputs_ = 0;
  int generation_ = 0;
  std::string_view fault_;
  /// The file as this object knows it, up to the end of its last good record.
  FileIdentity identity_;
  std::unique_ptr<Appender> file_;
};

}  // namespace memninja
