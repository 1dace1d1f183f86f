// Finds a real disk with room, and makes an unlinked file there.

#include "scratch_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "memninja/base/environment.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/units.hpp"
#include "memninja/platform/private_files.hpp"

namespace memninja {

namespace {

constexpr Bytes kDiskReserve = kGiB;

bool is_above_reserve(const struct statfs& disk) {
  return static_cast<Bytes>(disk.f_bavail * disk.f_bsize) >
         std::min(kDiskReserve, static_cast<Bytes>(disk.f_blocks * disk.f_bsize) / 10);
}

}  // namespace

ScratchFile ScratchFile::create() {
  for (const std::string& directory : {setting("TMPDIR").value_or("/var/tmp"), std::string("/var/tmp"),
                                       std::string("/tmp"), cache_directory().value_or("."), std::string(".")}) {
    struct statfs disk {};
    if (::statfs(directory.c_str(), &disk) != 0 || disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC ||
        !is_above_reserve(disk))
      continue;
    // O_TMPFILE would not work on older overlay file systems.
    std::string path = directory + "/.memninja-parked-XXXXXX";
    Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
    if (file && ::unlink(path.c_str()) == 0) return {std::move(file), std::string(file_name(path))};
  }
  return {};
}

bool ScratchFile::has_room() const {
  struct statfs disk {};
  return ::fstatfs(file.get(), &disk) == 0 && is_above_reserve(disk);
}

}  // namespace memninja
