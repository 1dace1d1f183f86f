// The file that backs the memory of a paged process and of its forks.

#pragma once

#include <boost/icl/interval_set.hpp>

#include "packed_store.hpp"
#include "process_memory.hpp"

namespace memninja {

class PagingFile {
 public:
  /// The reason that is thrown if the disk fails or is nearly full.
  static constexpr std::string_view kIsFull = "the disk was nearly full";

  /// It looks for a disk with room for `expected`. Throws if there is none with any room.
  explicit PagingFile(Bytes expected);

  [[nodiscard]] bool backs(const Mapping& mapping) const { return mapping.file == identity_; }
  /// A path by which this process, and others of the same user and namespaces, can open it.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] bool is_at(const std::string& path) const;
  /// How much data it holds that a process may still need.
  [[nodiscard]] Bytes size() const { return static_cast<Bytes>(boost::icl::length(filled_)); }

  /// The offset of new space, which reads as zeros.
  off_t allocate(std::size_t size);
  /// Copies `runs` of pages, which lie in `piece`, to their places from `offset` on. Returns false if one is
  /// unreadable.
  bool save(const ProcessMemory& memory, Range piece, const std::vector<Range>& runs, off_t offset);
  /// Waits until all is on disk. Only then may the process rely on it.
  void sync() const;

  /// Makes a part read as zeros, and frees its space. Returns false if the file system cannot.
  bool erase(off_t offset, std::size_t size);
  /// Erases all that none of `mappings` shows.
  void erase_all_but(const std::vector<Mapping>& mappings);

 private:
  using Offsets = boost::icl::interval_set<off_t>;

  /// Larger writes leave larger blocks in the page cache, which come back whole when one page is needed.
  static constexpr std::size_t kWriteSize = 64 << 10;

  ScratchFile scratch_;
  FileId identity_{};
  PageBuffer buffer_{kWriteSize};
  off_t end_ = 0;
  Offsets filled_;
};

}  // namespace memninja
