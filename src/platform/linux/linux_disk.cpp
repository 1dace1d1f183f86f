// `Disk` on POSIX calls.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "descriptor.hpp"
#include "memninja/base/error.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

namespace {

/// Small enough to be searched while it is still in the processor's cache.
constexpr std::size_t kTextChunk = 256 << 10;

/// A path with a NUL after it, without an allocation.
class CPath {
 public:
  explicit CPath(std::string_view path) { bytes_[path.copy(bytes_.data(), bytes_.size() - 1)] = '\0'; }
  operator const char*() const { return bytes_.data(); }

 private:
  std::array<char, PATH_MAX + 2> bytes_;  // A path cut at this length is still too long for the kernel.
};

Mtime mtime_of(const struct stat& status) {
  // Some sandboxes date every file at 0, which would read as missing.
  return status.st_mtim.tv_sec == 0 ? 1 : Mtime{status.st_mtim.tv_sec} * 1'000'000'000 + status.st_mtim.tv_nsec;
}

/// Faulting a large buffer in page by page takes longer than reading the file.
void prefer_huge_pages(Buffer& buffer) {
  constexpr std::size_t kHugePage = 2 * kMiB;
  void* start = buffer.data();
  std::size_t size = buffer.view().size();
  if (std::align(kHugePage, kHugePage, start, size) != nullptr)
    ::madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

FileContent read_stream(const Descriptor& file) {
  std::string content;
  std::array<char, 65536> chunk;
  for (ssize_t size = 0; (size = ::read(file.get(), chunk.data(), chunk.size())) != 0;) {
    if (size < 0) return {{}, last_error()};
    content.append(chunk.data(), static_cast<std::size_t>(size));
    if (std::ssize(content) >= kMaxStreamSize) return {{}, std::make_error_code(std::errc::file_too_large)};
  }
  return {Buffer(content), {}};
}

class PosixAppender final : public Appender {
 public:
  explicit PosixAppender(std::string_view path) : path_(path), file_(path, O_WRONLY | O_CREAT | O_APPEND) {
    if (!file_) fail("opening {}: {}", path_, last_error().message());
    give_to_user(path);
  }

  void append(std::string_view bytes) override {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written == std::ssize(bytes)) return;
    if (written < 0) fail("writing {}: {}", path_, last_error().message());
    const off_t start = ::lseek(file_.get(), 0, SEEK_CUR) - written;
    if (const std::error_code error = file_.write_all(bytes.substr(static_cast<std::size_t>(written)))) {
      fail("writing {}: {}{}", path_, error.message(),
           ::ftruncate(file_.get(), start) == 0 ? "" : "; its last entry is incomplete");
    }
  }

 private:
  std::string path_;
  Descriptor file_;
};

/// Keeps the last few directories open, so that the kernel need not walk the whole path of each file in them.
class RecentDirectories {
 public:
  /// Nothing if the path is to be looked up the usual way.
  std::optional<Mtime> mtime(std::string_view path) {
    const std::size_t name_at = path.rfind('/') + 1;
    const std::string_view directory = path.substr(0, name_at);
    auto* found = std::ranges::find(recent_, directory, &Directory::path);
    const bool is_new = found == recent_.end();
    if (is_new) *--found = {std::string(directory)};
    std::rotate(recent_.begin(), found, found + 1);
    Descriptor& opened = recent_.front().opened;
    if (is_new || directory.empty()) return std::nullopt;
    if (!opened) opened = Descriptor(directory, O_PATH | O_DIRECTORY);
    struct stat status{};
    if (::fstatat(opened.get(), CPath(path.substr(name_at)), &status, 0) != 0) return std::nullopt;
    return mtime_of(status);
  }

 private:
  struct Directory {
    std::string path{};
    Descriptor opened{};
  };
  /// The one used last comes first.
  std::array<Directory, 4> recent_;
};

class PosixDisk final : public Disk {
 public:
  Mtime mtime(std::string_view path) override {
    struct stat status{};
    if (::stat(CPath(path), &status) == 0) return mtime_of(status);
    if (errno == ENOENT || errno == ENOTDIR) return 0;
    fail("stat({}): {}", path, last_error().message());
  }

  std::function<Mtime(std::string_view)> mtime_of_many() override {
    return [this, recent = std::make_shared<RecentDirectories>()](std::string_view path) {
      const std::optional<Mtime> found = recent->mtime(path);
      return found ? *found : mtime(path);
    };
  }

  FileIdentity identity(std::string_view path) override {
    struct stat status{};
    return ::stat(CPath(path), &status) == 0 ? FileIdentity{status.st_ino, status.st_size} : FileIdentity{};
  }

  FileContent read(std::string_view path) override { return read_file(path, false); }
  FileContent read_text(std::string_view path) override { return read_file(path, true); }

  static FileContent read_file(std::string_view path, bool stops_after_nul) {
    const Descriptor file(path, O_RDONLY);
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) return {{}, last_error()};
    if (!S_ISREG(status.st_mode)) return read_stream(file);
    if (status.st_size > kMaxFileSize) return {{}, std::make_error_code(std::errc::file_too_large)};
    auto size = static_cast<std::size_t>(status.st_size);
    Buffer buffer(size);
    prefer_huge_pages(buffer);
    std::size_t filled = 0;
    for (ssize_t count = 1; filled < size && count > 0; filled += static_cast<std::size_t>(count)) {
      count = ::read(file.get(), buffer.data() + filled,
                     stops_after_nul ? std::min(size - filled, kTextChunk) : size - filled);
      if (count < 0) return {{}, last_error()};
      if (stops_after_nul && std::memchr(buffer.data() + filled, 0, count) != nullptr) size = filled + count;
    }
    buffer.shrink(filled);
    return {std::move(buffer), {}};
  }

  void write(std::string_view path, std::string_view content) override {
    const Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
    if (const std::error_code error = file ? file.write_all(content) : last_error())
      fail("writing {}: {}", path, error.message());
  }

  Mtime stamp(std::string_view path) override {
    const bool is_touched =
        ::utimensat(AT_FDCWD, CPath(path), nullptr, 0) == 0 || Descriptor(path, O_WRONLY | O_CREAT | O_TRUNC);
    return is_touched ? mtime(path) : 0;
  }

  void rename(std::string_view from, std::string_view to) override {
    give_to_user(from, to);
    if (std::rename(CPath(from), CPath(to)) != 0) fail("rename({}): {}", from, last_error().message());
  }

  void truncate(std::string_view path, Bytes size) override {
    if (::truncate(CPath(path), size) != 0) fail("truncate({}): {}", path, last_error().message());
  }

  std::unique_ptr<Appender> open_for_append(std::string_view path) override {
    return std::make_unique<PosixAppender>(path);
  }

  void make_directory(std::string_view path) override {
    if (::mkdir(CPath(path), 0777) != 0 && errno != EEXIST) fail("mkdir({}): {}", path, last_error().message());
  }

  std::error_code remove(std::string_view path) override {
    return std::remove(CPath(path)) == 0 ? std::error_code() : last_error();
  }
};

}  // namespace

Disk& real_disk() {
  static PosixDisk disk;
  return disk;
}

bool is_writable(std::string_view path) { return ::access(std::string(path).c_str(), W_OK) == 0; }

std::int64_t unix_time_of(Mtime mtime) { return mtime / 1'000'000'000; }

FileHead read_file_head(std::string_view path, std::size_t limit) {
  struct stat status{};
  if (::stat(CPath(path), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const Descriptor file(path, O_RDONLY);
  FileHead head{std::string(std::min(limit, static_cast<std::size_t>(status.st_size)), '\0'), status.st_size};
  head.bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::read(file.get(), head.bytes.data(), head.bytes.size()), 0)));
  return head;
}

}  // namespace memninja
