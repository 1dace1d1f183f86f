// The hashes that ninja's logs and memninja's profiles use.

#pragma once

#include <cstdint>
#include <string_view>

namespace memninja {

/// MurmurHash64A with ninja's seed: the command hash of log versions 5 and 6.
std::uint64_t murmur_hash(std::string_view bytes);

/// The first version of rapidhash: the command hash of log version 7. Profile keys use it too.
std::uint64_t rapid_hash(std::string_view bytes);

}  // namespace memninja
