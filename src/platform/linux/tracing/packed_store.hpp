// Keeps one process's compressed pages: in unlinked private files on real disks, or else in memory.

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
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
  struct File {
    explicit File(ScratchFile given);

    ScratchFile scratch;
    bool bypasses_cache = false;
    std::atomic<off_t> end = 0;
  };
  struct Block {
    std::size_t size = 0;
    std::uint64_t checksum = 0;
    /// Null if the block is in memory.
    std::shared_ptr<File> file{};
    off_t offset = 0;
    PageBuffer in_memory{};
  };

  explicit PackedStore(bool may_use_disk) : may_use_disk_(may_use_disk) {}

  /// Keeps the first `size` bytes of `packed`. Returns nothing if there is no room on disk, and keeping them in memory
  /// would free too little of the `original` size.
  std::optional<Block> put(const PageBuffer& packed, std::size_t size, std::size_t original);
  /// The block's bytes, which may be in `scratch`. Returns nothing if they cannot be read or have changed.
  static std::optional<std::string_view> get(const Block& block, const PageBuffer& scratch);

 private:
  /// When a disk has filled, it goes on to the next. Null if none has room.
  std::shared_ptr<File> file_with_room();
  bool write(const PageBuffer& packed, Block& block);

  bool may_use_disk_;
  std::mutex mutex_;
  std::shared_ptr<File> file_;
};

}  // namespace memninja
