#pragma once

#include <span>
#include <vector>

#include "memninja/sched/forecaster.hpp"

namespace memninja {

/// Decides which of the `active` jobs run, pause or are evicted, changes their states, and appends the decisions.
void relieve_pressure(Seconds now, std::span<Job* const> active, const MemoryView& memory, const Forecaster& forecaster,
                      std::vector<Decision>& decisions);

}  // namespace memninja
