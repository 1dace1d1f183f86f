#pragma once

#include <string>
#include <vector>

#include "memninja/base/build_options.hpp"
#include "memninja/platform/build_registry.hpp"
#include "memninja/platform/system_memory.hpp"
#include "memninja/sched/scheduler.hpp"

namespace memninja {

/// What this build's jobs hold.
struct Holdings {
  Bytes resident = 0;
  /// The most code that one of their processes has mapped. It needs room too, or the kernel thrashes.
  Bytes mapped = 0;
};

/// A memory view, and the facts that messages need.
struct Budget {
  MemoryView view{};
  /// The budget as users know it: their own figure if that is what binds.
  Bytes shown = 0;
  /// Where `view.limit` comes from.
  std::string source{};
};

/// Works out this build's share of memory from the kernel's figures and from what other builds have in `peers`.
/// `self` is this build's own entry.
Budget work_out_budget(const MemoryReading& reading, const Holdings& holdings, const RegistryEntry& self,
                       const std::vector<RegistryEntry>& peers, Seconds now);

/// This build's part in the ledger.
class SharedBudget {
 public:
  /// Without a cap of its own, a nested build shares that of the build above it.
  SharedBudget(const std::optional<MemoryCap>& cap, const MemoryReading& reading);

  /// Other builds wait from here until `publish`, so that two never take the same room.
  Budget consult(const MemoryReading& reading, const Holdings& holdings);
  /// `clock_lag` is how far the scheduler's clock is behind `monotonic_now`.
  void publish(const Scheduler::Outlook& outlook, bool started_a_job, Seconds clock_lag);

  /// The processes of the other builds.
  std::vector<int> other_builds();

 private:
  BuildRegistry ledger_;
  RegistryEntry self_;
};

}  // namespace memninja
