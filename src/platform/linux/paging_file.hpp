// The file that backs the memory of a paged process and of its forks.

#pragma once

#include <boost/icl/interval_set.hpp>
#include <optional>

#include "mappings.hpp"
#include "packed_store.hpp"

namespace memninja {

class PagingFile {
 public:
  PagingFile();

  [[nodiscard]] bool is_open() const { return !identity_.empty() && buffer_.data() != nullptr; }
  [[nodiscard]] bool backs(const Mapping& mapping) const;
  /// A path by which this user's other processes can open it.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] bool is_at(const std::string& path) const;
  /// How much data it holds.
  [[nodiscard]] Bytes size() const;

  // The next three return nothing or false if the disk fails or is nearly full.

  /// The offset of new space, which reads as zeros.
  std::optional<off_t> allocate(std::size_t size);
  /// Copies `runs` of pages, which lie in `piece`, to their places from `offset` on.
  bool save(pid_t process, Range piece, const std::vector<Range>& runs, off_t offset);
  /// Waits until all is on disk. Only then may the process rely on it.
  [[nodiscard]] bool sync() const;

  /// Makes a part read as zeros, and frees its space. Returns false if the file system cannot.
  [[nodiscard]] bool erase(off_t offset, std::size_t size) const;
  /// Erases all that none of `mappings` shows.
  void erase_all_but(const std::vector<Mapping>& mappings);

 private:
  using Offsets = boost::icl::interval_set<off_t>;

  ScratchFile scratch_ = ScratchFile::create();
  std::string identity_;
  PageBuffer buffer_{kWriteSize};
  off_t end_ = 0;
  Offsets in_use_;

  /// Larger writes leave larger blocks in the page cache, which come back whole when one page is needed.
  static constexpr std::size_t kWriteSize = 64 << 10;
};

}  // namespace memninja
