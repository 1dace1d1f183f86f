// A disk in memory.

#pragma once

#include <map>
#include <set>
#include <string>

#include "memninja/base/error.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

/// Files in memory. Each change is one tick later than the one before.
class FakeDisk final : public Disk {
 public:
  struct File {
    std::string content;
    Mtime mtime = 0;
    std::uint64_t id = 0;
  };

  std::map<std::string, File, std::less<>> files;

  [[nodiscard]] bool has(std::string_view path) const { return files.contains(path); }

  Mtime mtime(std::string_view path) override { return has(path) ? files.find(path)->second.mtime : 0; }

  FileIdentity identity(std::string_view path) override {
    const auto file = files.find(path);
    return file == files.end() ? FileIdentity{} : FileIdentity{file->second.id, std::ssize(file->second.content)};
  }

  FileContent read(std::string_view path) override {
    if (!has(path)) return {{}, std::make_error_code(std::errc::no_such_file_or_directory)};
    return {Buffer(files.find(path)->second.content), {}};
  }

  void write(std::string_view path, std::string_view content) override { touch(path).content = content; }
  Mtime stamp(std::string_view path) override { return touch(path).mtime; }
  void truncate(std::string_view path, Bytes size) override { touch(path).content.resize(size); }
  void make_directory(std::string_view path) override { touch(path); }

  void rename(std::string_view from, std::string_view to) override {
    files[std::string(to)] = files.extract(std::string(from)).mapped();
  }

  std::error_code remove(std::string_view path) override {
    return files.erase(std::string(path)) > 0 ? std::error_code()
                                              : std::make_error_code(std::errc::no_such_file_or_directory);
  }

  std::unique_ptr<Appender> open_for_append(std::string_view path) override {
    struct FakeAppender final : Appender {
      FakeAppender(FakeDisk& disk, std::string_view path) : disk(disk), path(path) {}
      void append(std::string_view bytes) override { disk.touch(path).content += bytes; }
      FakeDisk& disk;
      std::string path;
    };
    touch(path);
    return std::make_unique<FakeAppender>(*this, path);
  }

 private:
  File& touch(std::string_view path) {
    File& file = files[std::string(path)];
    file.mtime = ++clock_;
    if (file.id == 0) file.id = clock_;
    return file;
  }

  Mtime clock_ = 0;
};

}  // namespace memninja
