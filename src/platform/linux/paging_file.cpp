// The file is written through the page cache. So a page that the process goes back to soon is still in memory, and the
// kernel, which sees what is used, decides which pages to drop.

#include "paging_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "memninja/base/format.hpp"
#include "memninja/base/strings.hpp"
#include "remote_call.hpp"

namespace memninja {

// On btrfs and overlays, a mapping shows another device than fstat does, so only a mapping can tell.
PagingFile::PagingFile() {
  void* const page = ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, scratch_.file.get(), 0);
  if (page == MAP_FAILED) return;
  for (const Mapping& mapping : Mapping::all_of(::getpid(), Mapping::Detail::kRanges)) {
    if (mapping.range.start == reinterpret_cast<std::uint64_t>(page)) identity_ = mapping.file;
  }
  ::munmap(page, 1);
}

bool PagingFile::backs(const Mapping& mapping) const { return mapping.file == identity_; }

std::string PagingFile::path() const { return text("/proc/{}/fd/{}", ::getpid(), scratch_.file.get()); }

bool PagingFile::is_at(const std::string& path) const {
  std::error_code error;
  return std::filesystem::equivalent(path, this->path(), error);
}

Bytes PagingFile::size() const {
  struct stat status {};
  ::fstat(scratch_.file.get(), &status);
  return status.st_blocks * S_BLKSIZE;
}

std::optional<off_t> PagingFile::allocate(std::size_t size) {
  const off_t start = std::exchange(end_, end_ + static_cast<off_t>(size));
  in_use_ += Offsets::interval_type::right_open(start, end_);
  return ::ftruncate(scratch_.file.get(), end_) == 0 ? std::optional(start) : std::nullopt;
}

bool PagingFile::save(pid_t process, Range piece, const std::vector<Range>& runs, off_t offset) {
  if (!scratch_.has_room()) return false;
  for (const Range& run : runs) {
    for (std::uint64_t start = run.start; start < run.end; start += kWriteSize) {
      const Range part = run.within({start, start + kWriteSize});
      if (!read_remote(process, {part}, buffer_.data()) ||
          ::pwrite(scratch_.file.get(), buffer_.data(), part.size(),
                   offset + static_cast<off_t>(start - piece.start)) != static_cast<ssize_t>(part.size()))
        return false;
    }
  }
  // The disk works on this piece while the next is copied.
  ::sync_file_range(scratch_.file.get(), offset, static_cast<off_t>(piece.size()), SYNC_FILE_RANGE_WRITE);
  return true;
}

bool PagingFile::sync() const { return ::fdatasync(scratch_.file.get()) == 0; }

bool PagingFile::erase(off_t offset, std::size_t size) const {
  return ::fallocate(scratch_.file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                     static_cast<off_t>(size)) == 0;
}

void PagingFile::erase_all_but(const std::vector<Mapping>& mappings) {
  Offsets shown;
  for (const Mapping& mapping : mappings) {
    if (backs(mapping))
      shown += Offsets::interval_type::right_open(mapping.offset, mapping.offset_of(mapping.range.end));
  }
  for (const auto& unused : in_use_ - shown) {
    if (!erase(boost::icl::first(unused), boost::icl::length(unused))) break;
  }
  in_use_ = std::move(shown);
}

}  // namespace memninja
