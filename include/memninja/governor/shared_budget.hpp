// Works out this build's share of memory from the kernel's figures, the user's figure and the other builds.

#pragma once

#include <string>
#include <vector>

#include "memninja/governor/build_registry.hpp"
#include "memninja/platform/process_control.hpp"
#include "memninja/platform/system_memory.hpp"
#include "memninja/sched/inputs.hpp"
#include "memninja/sched/policy.hpp"

namespace memninja {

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
                       const std::vector<RegistryEntry>& others, Seconds now, const Policy& policy = {},
                       bool can_park = true);

}  // namespace memninja
