// The file bypasses the page cache, where it would count against the very limit that parking is to relieve.

#include "packed_store.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "../proc_files.hpp"
#include "faults.hpp"
#include "memninja/base/hash.hpp"

namespace memninja {

PageBuffer::PageBuffer(std::size_t size) {
  void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages != MAP_FAILED) pages_ = {static_cast<char*>(pages), Unmap{size}};
}

void PageBuffer::Unmap::operator()(char* pages) const { ::munmap(pages, size); }

PackedStore::File::File(ScratchFile given)
    : scratch(std::move(given)), bypasses_cache(::fcntl(scratch.file.get(), F_SETFL, O_DIRECT) == 0) {}

std::shared_ptr<PackedStore::File> PackedStore::file_with_room() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<File> file = file_;
  lock.unlock();
  if (file && file->scratch.has_room()) return file;
  ScratchFile scratch = may_use_disk_ ? ScratchFile::create(0) : ScratchFile();
  if (!scratch.file) return nullptr;
  auto fresh = std::make_shared<File>(std::move(scratch));
  lock.lock();
  // Another thread may have made one meanwhile.
  if (file_ == file) file_ = fresh;
  return file_;
}

bool PackedStore::write(const PageBuffer& packed, Block& block) {
  std::shared_ptr<File> file = file_with_room();
  if (!file || Faults::is_due()) return false;
  const int number = file->scratch.file.get();
  const auto size = static_cast<off_t>(whole_pages(block.size));
  block.offset = file->end.fetch_add(size);
  if (::pwrite(number, packed.data(), size, block.offset) != size ||
      (!file->bypasses_cache &&
       (::fdatasync(number) != 0 || ::posix_fadvise(number, block.offset, size, POSIX_FADV_DONTNEED) != 0)))
    return false;
  block.file = std::move(file);
  return true;
}

std::optional<PackedStore::Block> PackedStore::put(const PageBuffer& packed, std::size_t size, std::size_t original) {
  Block block{size, rapid_hash({packed.data(), size})};
  if (write(packed, block)) return block;
  if (whole_pages(size) > original / 4 * 3) return std::nullopt;
  block.in_memory = PageBuffer(size);
  if (block.in_memory.data() == nullptr) return std::nullopt;
  std::memcpy(block.in_memory.data(), packed.data(), size);
  return block;
}

std::optional<std::string_view> PackedStore::get(const Block& block, const PageBuffer& scratch) {
  if (block.file &&
      (Faults::is_due() || ::pread(block.file->scratch.file.get(), scratch.data(), whole_pages(block.size),
                                   block.offset) < static_cast<ssize_t>(block.size)))
    return std::nullopt;
  const std::string_view bytes((block.file ? scratch : block.in_memory).data(), block.size);
  return rapid_hash(bytes) == block.checksum ? std::optional(bytes) : std::nullopt;
}

}  // namespace memninja
