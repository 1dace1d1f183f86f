// An owner for file descriptors, and readers for the kernel's small files.

#include "descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

Descriptor::Descriptor(std::string_view path, int flags, unsigned mode)
    : number_(::open(std::string(path).c_str(), flags | O_CLOEXEC, mode)) {}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

std::error_code Descriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return last_error();
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return {};
}

std::string Descriptor::read_from_start() const {
  std::string content;
  std::array<char, 8192> chunk;
  for (;;) {
    const ssize_t size = ::pread(number_, chunk.data(), chunk.size(), static_cast<off_t>(content.size()));
    if (size <= 0) return content;
    content.append(chunk.data(), static_cast<std::size_t>(size));
  }
}

std::string Descriptor::read_short() const {
  std::array<char, 1024> content;
  return {content.data(),
          static_cast<std::size_t>(std::max<ssize_t>(::pread(number_, content.data(), content.size(), 0), 0))};
}

void give_to_user(std::string_view path, std::string_view model) {
  struct stat owner{};
  if (::geteuid() != 0 ||
      (::stat(std::string(model).c_str(), &owner) != 0 &&
       ::stat(join_path(parent_path(path), ".").c_str(), &owner) != 0) ||
      owner.st_uid == 0)
    return;
  // A link could lead to a file that is not the user's to have.
  const Descriptor file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status{};
  if (::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 && status.st_uid == 0)
    std::ignore = ::fchown(file.get(), owner.st_uid, owner.st_gid);
}

std::error_code last_error() { return {errno, std::generic_category()}; }

std::string read_kernel_file(std::string_view path) {
  const Descriptor file(path, O_RDONLY);
  return file ? file.read_from_start() : std::string();
}

void report_unreadable_number(std::string_view word) {
  static std::atomic<bool> was_reported = false;
  if (!was_reported.exchange(true))
    report_warning(text("a file of the kernel has '{}' where a number belongs, so memory may be measured wrongly",
                        printable(word)));
}

namespace {

std::string_view word_after(std::string_view content, std::string_view name) {
  for (std::size_t at = content.find(name); at != std::string_view::npos; at = content.find(name, at + 1)) {
    const std::string_view rest = content.substr(at + name.size());
    const std::size_t start = rest.find_first_not_of(": \t");
    if ((at == 0 || content[at - 1] == '\n') && start > 0 && start != std::string_view::npos)
      return rest.substr(start, rest.find_first_of(" \t\n.", start) - start);
  }
  return {};
}

}  // namespace

long long kernel_field(std::string_view content, std::string_view name, int base) {
  return kernel_number<long long>(word_after(content, name), base).value_or(-1);
}

std::optional<std::uint64_t> kernel_mask(std::string_view content, std::string_view name) {
  return kernel_number<std::uint64_t>(word_after(content, name), 16);
}

}  // namespace memninja
