// An unlinked private file on a real disk, for memory that has been moved out of a process.

#pragma once

#include "../descriptor.hpp"
#include "memninja/base/units.hpp"

namespace memninja {

struct ScratchFile {
  static constexpr std::string_view kNoPlace = "no temporary directory is on a real disk that has room";

  /// It lies on the first disk that has room for `wanted`, or else on the one with the most. It is not open if none has
  /// any.
  static ScratchFile create(Bytes wanted);

  Descriptor file{};

  /// Whether the disk has more free space than the build itself may need.
  [[nodiscard]] bool has_room() const;
};

}  // namespace memninja
