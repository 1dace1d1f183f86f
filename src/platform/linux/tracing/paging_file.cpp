// The file is written through the page cache. So a page that the process goes back to soon is still in memory, and the
// kernel, which sees what is used, decides which pages to drop.

#include "paging_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "faults.hpp"
#include "memninja/base/error.hpp"
#include "stop.hpp"

namespace memninja {

namespace {

void require_of_disk(bool has_worked) {
  if (has_worked) return;
  const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  throw Error(is_full ? std::string(PagingFile::kIsFull) : text("the disk failed: {}", last_error().message()));
}

bool is_write_to_fail() {
  errno = EIO;
  return Faults::is_due();
}

}  // namespace

// NFS renames the file. On btrfs and overlays, a mapping shows another device than fstat does. So only a mapping of our
// own tells how the file appears in another process.
PagingFile::PagingFile(Bytes expected) : scratch_(ScratchFile::create(expected)) {
  if (!scratch_.file) throw Error(std::string(ScratchFile::kNoPlace));
  void* const page = ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, scratch_.file.get(), 0);
  if (page == MAP_FAILED || buffer_.data() == nullptr) fail("a file cannot be mapped: {}", last_error().message());
  const std::unique_ptr<void, void (*)(void*)> owner(page, [](void* start) { ::munmap(start, 1); });
  for (const Mapping& mapping : Mapping::all_of(::getpid(), Mapping::Detail::kRanges)) {
    if (mapping.range.start == address_of(page)) identity_ = mapping.file;
  }
  if (identity_ == FileId{}) fail("the kernel does not show which file a mapping is of");
}

std::string PagingFile::path() const { return text("/proc/{}/fd/{}", ::getpid(), scratch_.file.get()); }

bool PagingFile::is_at(const std::string& path) const {
  std::error_code error;
  return std::filesystem::equivalent(path, this->path(), error);
}

off_t PagingFile::allocate(std::size_t size) {
  const off_t start = std::exchange(end_, end_ + static_cast<off_t>(size));
  require_of_disk(::ftruncate(scratch_.file.get(), end_) == 0);
  return start;
}

bool PagingFile::save(const ProcessMemory& memory, Range piece, const std::vector<Range>& runs, off_t offset) {
  if (!scratch_.has_room()) throw Error(std::string(kIsFull));
  for (const Range& run : runs) {
    const off_t run_offset = offset + static_cast<off_t>(run.start - piece.start);
    for (std::uint64_t start = run.start; start < run.end; start += kWriteSize) {
      const Range part = run.within({start, start + kWriteSize});
      if (!memory.read({part}, buffer_.data())) return false;
      const ssize_t written = is_write_to_fail() ? -1
                                                 : ::pwrite(scratch_.file.get(), buffer_.data(), part.size(),
                                                            run_offset + static_cast<off_t>(start - run.start));
      if (written >= 0) errno = ENOSPC;
      require_of_disk(written == static_cast<ssize_t>(part.size()));
    }
    filled_ += Offsets::interval_type::right_open(run_offset, run_offset + static_cast<off_t>(run.size()));
  }
  // The disk works on this piece while the next is copied.
  ::sync_file_range(scratch_.file.get(), offset, static_cast<off_t>(piece.size()), SYNC_FILE_RANGE_WRITE);
  return true;
}

void PagingFile::sync() const { require_of_disk(!is_write_to_fail() && ::fdatasync(scratch_.file.get()) == 0); }

bool PagingFile::erase(off_t offset, std::size_t size) {
  filled_ -= Offsets::interval_type::right_open(offset, offset + static_cast<off_t>(size));
  return !Faults::is_due() && ::fallocate(scratch_.file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                                          static_cast<off_t>(size)) == 0;
}

void PagingFile::erase_all_but(const std::vector<Mapping>& mappings) {
  Offsets unused = filled_;
  for (const Mapping& mapping : mappings) {
    if (backs(mapping))
      unused -= Offsets::interval_type::right_open(mapping.offset, mapping.offset_of(mapping.range.end));
  }
  for (const auto& part : unused) erase(boost::icl::first(part), boost::icl::length(part));
}

}  // namespace memninja
