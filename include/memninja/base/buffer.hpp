// The bytes of a file in memory.

#pragma once

#include <cstring>
#include <memory>
#include <string_view>

namespace memninja {

/// The bytes of a file, followed by a NUL. Views into it survive a move, and it is never filled with zeros first.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) : bytes_(new char[size + 1]) { shrink(size); }
  explicit Buffer(std::string_view content) : Buffer(content.size()) { content.copy(data(), content.size()); }

  void shrink(std::size_t size) {
    size_ = size;
    bytes_[size] = '\0';
  }
  char* data() { return bytes_.get(); }
  [[nodiscard]] std::string_view view() const { return {bytes_ ? bytes_.get() : "", size_}; }

 private:
  std::unique_ptr<char[]> bytes_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it.
  std::size_t size_ = 0;
};

}  // namespace memninja
