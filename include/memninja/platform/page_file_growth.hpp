// How much Windows will enlarge a page file before it refuses an allocation.

#pragma once

#include <string_view>

#include "memninja/base/units.hpp"

namespace memninja {

struct PageFileFacts {
  Bytes size = 0;
  Bytes ram = 0;
  /// The size of the volume that it lies on, and the free space there.
  Bytes volume = 0;
  Bytes free = 0;
};

/// `setting` is one line of the registry's PagingFiles: a path, and perhaps its least and greatest size in MiB.
Bytes page_file_growth(std::string_view setting, const PageFileFacts& facts);

}  // namespace memninja
