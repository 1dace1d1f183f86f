// Plays a recorded build on other machines.

#pragma once

#include <optional>
#include <vector>

#include "memninja/record/record.hpp"
#include "memninja/sim/simulator.hpp"

namespace memninja {

/// Answers how a recorded build would go on other machines.
class WhatIf {
 public:
  explicit WhatIf(const BuildRecord& record);

  /// Nothing if the build does not fit. `warm` says whether the scheduler has the profiles of an earlier build.
  [[nodiscard]] std::optional<Seconds> time(Bytes limit, int slots, bool warm) const;
  /// The least memory in which every job can finish without running from disk.
  [[nodiscard]] Bytes least_memory() const { return least_; }
  /// The memory past which a warm build gets no faster.
  [[nodiscard]] Bytes enough_memory(int slots) const;

 private:
  [[nodiscard]] SimResult run(Bytes limit, int slots, bool warm) const;

  std::vector<SimJob> cold_;
  std::vector<SimJob> warm_;
  std::vector<int> pool_depths_;
  Bytes held_by_callers_;
  Bytes least_;
};

}  // namespace memninja
