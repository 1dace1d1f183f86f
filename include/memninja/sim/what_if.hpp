#pragma once

#include <vector>

#include "memninja/sim/simulator.hpp"
#include "memninja/trace/record.hpp"

namespace memninja {

/// Answers how a recorded build would go on other machines.
class WhatIf {
 public:
  explicit WhatIf(const BuildRecord& record);

  /// `warm` says whether the scheduler has the profiles of an earlier build.
  [[nodiscard]] SimResult run(Bytes limit, int slots, bool warm) const;
  /// The least memory in which every job can finish.
  [[nodiscard]] Bytes least_memory() const;
  /// The memory past which a warm build gets no faster.
  [[nodiscard]] Bytes enough_memory(int slots) const;

 private:
  std::vector<SimJob> cold_;
  std::vector<SimJob> warm_;
  std::vector<int> pool_depths_;
};

}  // namespace memninja
