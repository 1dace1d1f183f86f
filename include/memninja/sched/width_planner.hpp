#pragma once

#include <span>

#include "memninja/sched/forecaster.hpp"

namespace memninja {

/// Chooses the thread count of each of `jobs`, none of which has started, so that they finish soonest within
/// `budget`. Jobs without a measured curve are left as they are.
void plan_widths(std::span<Job* const> jobs, Bytes budget, int slots);

/// The widest width at which a job is expected to fit, or if `contended`, to leave room for others.
std::size_t width_for_share(const Job& job, const Forecaster& forecaster, Bytes budget, bool contended);

}  // namespace memninja
