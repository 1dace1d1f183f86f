// `SharedFile`, with a lock on one byte for each number. The locks belong to the open file, not to the process.

#include "memninja/platform/shared_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptor.hpp"
#include "memninja/base/format.hpp"
#include "memninja/platform/private_files.hpp"

namespace memninja {

namespace {

class LinuxSharedFile final : public SharedFile {
 public:
  explicit LinuxSharedFile(Descriptor file) : file_(std::move(file)) {}

  [[nodiscard]] std::string read_all() const override { return file_.read_from_start(); }
  std::error_code append(std::string_view bytes) override { return file_.write_all(bytes); }
  std::error_code write_at(std::size_t offset, std::string_view bytes) override {
    return ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) < 0 ? last_error()
                                                                                             : std::error_code();
  }

  bool try_lock(std::size_t number) override { return control(F_OFD_SETLK, number, F_WRLCK) >= 0; }
  [[nodiscard]] Lock lock_state(std::size_t number) const override {
    const int type = control(F_OFD_GETLK, number, F_WRLCK);
    return type < 0 ? Lock::kUnsupported : type == F_UNLCK ? Lock::kFree : Lock::kHeldElsewhere;
  }

 private:
  /// Returns the type of lock that the kernel reports, or -1.
  int control(int operation, std::size_t byte, short type) const {
    struct flock range{};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = static_cast<off_t>(byte);
    range.l_len = 1;
    return ::fcntl(file_.get(), operation, &range) == 0 ? range.l_type : -1;
  }

  Descriptor file_;
};

std::unique_ptr<SharedFile> as_shared_file(Descriptor file, std::error_code& error) {
  error = file ? std::error_code() : last_error();
  return file ? std::make_unique<LinuxSharedFile>(std::move(file)) : nullptr;
}

}  // namespace

std::unique_ptr<SharedFile> create_shared_file(const std::string& path, std::error_code& error) {
  return as_shared_file(Descriptor(path, O_RDWR | O_CREAT | O_APPEND), error);
}

std::unique_ptr<SharedFile> open_shared_file_to_read(const std::string& path, std::error_code& error) {
  return as_shared_file(Descriptor(path, O_RDONLY), error);
}

std::unique_ptr<SharedFile> open_private_file(std::string_view path) {
  std::error_code error;
  auto file = as_shared_file(Descriptor(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0600), error);
  give_to_user(path);
  return file;
}

std::unique_ptr<SharedFile> open_machine_wide_file(std::string_view name) {
  // No variable names the place, because builds that do not share an environment must still find each other.
  auto directory = private_directory_in("/dev/shm");
  if (!directory) directory = private_directory_in("/tmp");
  if (!directory) return nullptr;
  // Process ids mean something only within their namespace.
  struct stat ids{};
  ::stat("/proc/self/ns/pid", &ids);
  std::error_code error;
  return as_shared_file(Descriptor(text("{}/{}-{}", *directory, name, ids.st_ino), O_RDWR | O_CREAT | O_NOFOLLOW, 0600),
                        error);
}

}  // namespace memninja
