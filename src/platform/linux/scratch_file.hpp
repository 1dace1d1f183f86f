// An unlinked private file on a real disk, for memory that has been moved out of a process.

#pragma once

#include <string>

#include "descriptor.hpp"

namespace memninja {

struct ScratchFile {
  /// The file is not open if no real disk has room.
  static ScratchFile create();

  Descriptor file{};
  /// What it was called. The kernel still shows this name for it.
  std::string name{};

  /// Whether the disk has more free space than the build itself may need.
  [[nodiscard]] bool has_room() const;
};

}  // namespace memninja
