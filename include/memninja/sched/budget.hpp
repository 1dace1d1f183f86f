// Works out this build's share of memory from the kernel's figures, the user's figure and the other builds.

#pragma once

#include <array>
#include <span>

#include "memninja/base/machine_facts.hpp"
#include "memninja/sched/inputs.hpp"
#include "memninja/sched/policy.hpp"

namespace memninja {

/// What one build tells the others about itself. This is also its layout in the file of the `BuildRegistry`.
struct RegistryEntry {
  static constexpr Seconds kNever = 1e300;

  std::int64_t process = 0;
  Seconds updated = 0;
  Bytes held = 0;
  /// How much younger builds are to leave free for it.
  Bytes growth = 0;
  /// Version 1 of the file has these two fields, which say that the build waits for nothing.
  Bytes unused_amount = 0;
  Seconds unused_time = kNever;
  /// When its oldest job that holds real memory started.
  Seconds oldest_start = kNever;
  /// The user's figure, if any, and the id under which builds share it.
  Bytes cap = 0;
  std::uint64_t cap_id = 0;
  /// The ids of the limits that it is under. The machine's is 0, like unused places.
  std::array<std::uint64_t, 7> levels{};

  [[nodiscard]] ProcessId id() const { return ProcessId::at(static_cast<std::size_t>(process)); }
};

/// What this build's processes hold.
struct Holdings {
  Bytes resident = 0;
  /// The most code that one of them has mapped. It needs room too, or the kernel thrashes.
  Bytes mapped = 0;
  /// The part of `resident` that is only committed: not touched yet, or in the page file.
  Bytes outside_ram = 0;
  Bytes parked = 0;
};

/// What the scheduler needs, and what messages need.
struct Budget {
  MemoryView view{};
  /// The limit as users know it: their own figure if that is lower, less what other programs hold.
  Bytes shown = 0;
  /// Where `view.limit` comes from.
  std::string source{};
  Abilities abilities{};
};

/// `self` is this build's own entry, and `now` is by the clock that all builds share. Limits on commit count only
/// where nothing can be parked. Jobs are then ended to make room under those, and only held to make room in RAM.
Budget work_out_budget(const MemoryReading& reading, const Holdings& holdings, const RegistryEntry& self,
                       std::span<const RegistryEntry> others, Seconds now, const Policy& policy = {},
                       bool can_park = true);

}  // namespace memninja
