#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "memninja/base/units.hpp"
#include "memninja/platform/descriptor.hpp"

namespace memninja {

/// What one build tells the others about itself. This is also its layout in the ledger's file.
struct RegistryEntry {
  static constexpr Seconds kNever = 1e300;

  std::int64_t process = 0;
  Seconds updated = 0;
  Bytes held = 0;
  /// How much more its running jobs are expected to take.
  Bytes growth = 0;
  /// What its first waiting job needs, and since when it has waited.
  Bytes wanted = 0;
  Seconds waiting_since = kNever;
  /// When its oldest job that holds real memory started.
  Seconds oldest_start = kNever;
  /// The user's figure, if any, and the id under which builds share it.
  Bytes cap = 0;
  std::uint64_t cap_id = 0;
  /// The ids of the limits that it is under. The machine's is 0, like unused places.
  std::array<std::uint64_t, 7> levels{};
};

/// A file through which one user's builds share memory. Each build locks its own entry, so the entry of a dead build
/// stops counting at once. If the file cannot be had, the build is alone.
class BuildRegistry {
 public:
  BuildRegistry();
  BuildRegistry(const BuildRegistry&) = delete;
  BuildRegistry& operator=(const BuildRegistry&) = delete;
  ~BuildRegistry();

  /// The other live builds.
  const std::vector<RegistryEntry>& peers();
  /// The same, and keeps them from deciding anything until `publish`.
  const std::vector<RegistryEntry>& consult();
  void publish(RegistryEntry entry);

 private:
  Descriptor file_;
  long slot_ = -1;
  std::vector<RegistryEntry> peers_;
};

}  // namespace memninja
