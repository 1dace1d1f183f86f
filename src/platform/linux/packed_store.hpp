// Keeps one process's compressed pages: in an unlinked private file on a real disk, or else in memory.

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

#include "scratch_file.hpp"

namespace memninja {

/// Whole pages of our own, which go back to the kernel with their owner.
class PageBuffer {
 public:
  PageBuffer() = default;
  /// It is empty if the kernel refuses.
  explicit PageBuffer(std::size_t size);

  [[nodiscard]] char* data() const { return pages_.get(); }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(char* pages) const;
  };
  std::unique_ptr<char, Unmap> pages_{nullptr, Unmap{0}};
};

/// Any thread may call its methods.
class PackedStore {
 public:
  struct Block {
    std::size_t size = 0;
    std::uint64_t checksum = 0;
    off_t offset = 0;
    /// Empty if the block is in the file.
    PageBuffer in_memory{};
  };

  PackedStore();

  /// Keeps the first `size` bytes of `packed`. Returns nothing if there is no room on disk, and keeping them in memory
  /// would free too little of the `original` size.
  std::optional<Block> put(const PageBuffer& packed, std::size_t size, std::size_t original);
  /// The block's bytes, which may be in `scratch`. Returns nothing if they cannot be read or have changed.
  [[nodiscard]] std::optional<std::string_view> get(const Block& block, const PageBuffer& scratch) const;

 private:
  bool write(const PageBuffer& packed, Block& block);

  ScratchFile scratch_;
  bool bypasses_cache_ = false;
  std::atomic<off_t> end_ = 0;
};

}  // namespace memninja
