// The bounds of a page file that the system manages are those that Microsoft gives for 64-bit Windows.

#include "memninja/platform/page_file_growth.hpp"

#include "memninja/base/strings.hpp"

namespace memninja {

Bytes page_file_growth(std::string_view setting, const PageFileFacts& facts) {
  // The build needs some of the disk too.
  constexpr Bytes kLeftFree = 2 * kGiB;
  const auto words = split(setting, " ");
  const Bytes chosen = words.size() < 3 ? 0 : parse_number<Bytes>(words.back()).value_or(0) * kMiB;
  const Bytes greatest = chosen > 0 ? chosen : std::min(std::max(3 * facts.ram, 4 * kGiB), facts.volume / 8);
  return std::max<Bytes>(std::min(greatest - facts.size, facts.free - kLeftFree), 0);
}

}  // namespace memninja
