// Paths, hashes, sizes and other basics.

#include "memninja/base/hash.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/units.hpp"
#include "support.hpp"

namespace memninja {

TEST_CASE("sizes are read as people type them") {
  for (const char* words :
       {"8G", "8g", "8 gb", " 8 GiB ", "8Gi", "8192M", "8.0G", "8589934592", "8G\r", "8\xc2\xa0GB"}) {
    CAPTURE(words);
    CHECK(parse_memory_amount(words, "--memory").of(0) == 8 * kGiB);
  }
  CHECK(parse_memory_amount("75 %", "--memory").of(4 * kGiB) == 3 * kGiB);
}

TEST_CASE("an ambiguous size gets the accepted forms") {
  for (const char* words : {"8", "", "G", "-1G", "0G", "1,5G", "150%", "8X", "1e99G", "8G 4G"}) {
    CAPTURE(words);
    const std::string message = error_of([&] { parse_memory_amount(words, "MEMNINJA_MEMORY"); });
    CHECK(contains(message, "MEMNINJA_MEMORY"));
    CHECK(contains(message, "75%"));
  }
}

TEST_CASE("paths are canonicalised as text") {
  CHECK(canonical_path("./a//b/../c/") == "a/c");
  CHECK(canonical_path("../../a") == "../../a");
  CHECK(canonical_path("a/..") == ".");
  CHECK(canonical_path("/../t") == "/../t");
}

TEST_CASE("command hashes agree with logs that ninja wrote") {
  struct Vector {
    std::size_t size;
    std::uint64_t murmur;
    std::uint64_t rapid;
  };
  std::string bytes = ": ";
  while (bytes.size() < 200) bytes += "abcdefghijklmnopqrstuvwxyz0123456789";
  for (const Vector& vector : {Vector{0, 0x87c2bc0beaf1d91d, 0x5a6ef77074ebc84b},
                               {3, 0xf2d1360f1675bfb3, 0xbae980166742c4ce},
                               {4, 0xec018324a11ce21, 0x97e0d095040aee0d},
                               {16, 0x6cf406fe306b52f8, 0x8732a2ee5bb4306c},
                               {17, 0xc7c6fa710cc5a22e, 0x4fa7e7782158064d},
                               {33, 0x14aa4dd4657f1303, 0x9f6452e14122fc7},
                               {48, 0xe4fb365007e91501, 0x455d961c4c6d883c},
                               {49, 0xfe19bd53895b37ac, 0x8a3159886f785aba},
                               {96, 0x7ee38df9969e7f3, 0x9e1aa02e7d3cdc4f},
                               {200, 0x45f796a81382b719, 0x9e81d9461a11ac91}}) {
    CHECK(murmur_hash(bytes.substr(0, vector.size)) == vector.murmur);
    CHECK(rapid_hash(bytes.substr(0, vector.size)) == vector.rapid);
  }
}

}  // namespace memninja
