#pragma once

#include <algorithm>

#include "memninja/base/units.hpp"

namespace memninja {

/// What to leave free under a limit: room for growth that is noticed late, and for some page cache.
constexpr Bytes headroom_under(Bytes limit) { return std::min({limit / 32 + 8 * kMiB, limit / 4, 2 * kGiB}); }

}  // namespace memninja
