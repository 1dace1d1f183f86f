// Finds a real disk with room, and makes an unlinked file there.

#include "scratch_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "../proc_files.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/platform/private_files.hpp"

namespace memninja {

namespace {

constexpr Bytes kDiskReserve = kGiB;

Bytes room_above_reserve(const struct statfs& disk) {
  return static_cast<Bytes>(disk.f_bavail * disk.f_bsize) -
         std::min(kDiskReserve, static_cast<Bytes>(disk.f_blocks * disk.f_bsize) / 10);
}

// O_TMPFILE would not work on NFS, or on older overlay file systems.
Descriptor unlinked_file_in(const std::string& directory) {
  std::string path = directory + "/.memninja-parked-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  return file && ::unlink(path.c_str()) == 0 ? std::move(file) : Descriptor();
}

/// Whether the kernel drops what is written there from memory, and reads it back the same. The type of a file system
/// does not show that: an overlay may lie on a tmpfs. Nothing if it cannot be tried just now.
std::optional<bool> try_as_disk(const std::string& directory) {
  const std::string bytes(64 << 10, 'm');
  const Descriptor file = unlinked_file_in(directory);
  if (!file || file.write_all(bytes) || ::fdatasync(file.get()) != 0) return std::nullopt;
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  void* const mapped = ::mmap(nullptr, bytes.size(), PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapped == MAP_FAILED) return false;
  std::vector<unsigned char> pages(bytes.size() / page_size());
  const bool has_dropped = ::mincore(mapped, bytes.size(), pages.data()) == 0 &&
                           std::ranges::any_of(pages, [](unsigned char page) { return (page & 1) == 0; });
  ::munmap(mapped, bytes.size());
  return has_dropped && file.read_from_start() == bytes;
}

bool is_on_real_disk(const std::string& directory) {
  static std::mutex mutex;
  static std::map<std::string, bool> verdicts;
  std::unique_lock lock(mutex);
  if (const auto known = verdicts.find(directory); known != verdicts.end()) return known->second;
  lock.unlock();
  // Pages that are busy just then are not dropped.
  std::optional<bool> verdict = try_as_disk(directory);
  if (verdict == false) verdict = try_as_disk(directory);
  lock.lock();
  if (verdict) verdicts[directory] = *verdict;
  return verdict.value_or(false);
}

}  // namespace

ScratchFile ScratchFile::create(Bytes wanted) {
  std::vector<std::pair<Bytes, std::string>> places;
  for (const std::string& directory : {setting("TMPDIR").value_or("/var/tmp"), std::string("/var/tmp"),
                                       std::string("/tmp"), cache_directory().value_or("."), std::string(".")}) {
    struct statfs disk{};
    if (::statfs(directory.c_str(), &disk) == 0 && room_above_reserve(disk) > 0)
      places.emplace_back(std::min(room_above_reserve(disk), wanted), directory);
  }
  std::ranges::stable_sort(places, std::greater{}, [](const auto& place) { return place.first; });
  for (const auto& [room, directory] : places) {
    if (Descriptor file = is_on_real_disk(directory) ? unlinked_file_in(directory) : Descriptor())
      return {std::move(file)};
  }
  return {};
}

bool ScratchFile::has_room() const {
  struct statfs disk{};
  return ::fstatfs(file.get(), &disk) == 0 && room_above_reserve(disk) > 0;
}

}  // namespace memninja
