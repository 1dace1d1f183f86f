// An owner for file descriptors, and readers for the kernel's small files.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "memninja/base/strings.hpp"

namespace memninja {

/// An open file descriptor, closed with its owner.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  /// Opens with `flags` of open(2), never to be inherited.
  Descriptor(std::string_view path, int flags, unsigned mode = 0666);
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  [[nodiscard]] std::error_code write_all(std::string_view bytes) const;
  /// Reads from the start to the end. Meant for the kernel's small files, whose size is not known beforehand.
  [[nodiscard]] std::string read_from_start() const;
  /// The same in one system call, for a file that the kernel makes whole and that is far smaller than a page.
  [[nodiscard]] std::string read_short() const;

 private:
  int number_ = -1;
};

/// Under sudo, gives a new file to the owner of `model`, or of its own directory, who must be able to build there
/// later.
void give_to_user(std::string_view path, std::string_view model = {});

/// The error in `errno`.
std::error_code last_error();

/// A file of /proc or /sys; empty if it cannot be read.
std::string read_kernel_file(std::string_view path);

/// Warns, the first time, that the kernel has written `word` where a number belongs.
void report_unreadable_number(std::string_view word);

/// A number from such a file. Nothing if `word` is empty, or if it is no such number, which is reported.
template <class T>
std::optional<T> kernel_number(std::string_view word, int base = 10) {
  word = trim(word);
  const std::optional<T> number = parse_number<T>(word, base);
  if (!number && !word.empty()) report_unreadable_number(word);
  return number;
}

/// The whole number after `name` on the line that starts with it, as in `MemTotal:  8 kB` or `anon 4096`; -1 if there
/// is none.
long long kernel_field(std::string_view content, std::string_view name, int base = 10);
/// The same for a set of 64 bits in hexadecimal.
std::optional<std::uint64_t> kernel_mask(std::string_view content, std::string_view name);

}  // namespace memninja
