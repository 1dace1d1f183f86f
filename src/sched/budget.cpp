// Each limit gives a budget, and the lowest counts. Where builds compete, the one with the oldest job goes first.

#include "memninja/sched/budget.hpp"

#include <algorithm>

namespace memninja {

namespace {

/// One limit, and the other builds under it.
struct Share {
  Bytes brake = kUnlimited;
  Bytes budget = kUnlimited;
  Bytes promised = 0;
  Bytes held_by_builds = 0;
  bool has_older_build = false;
  bool has_younger_build = false;

  void add_build(const RegistryEntry& other, const RegistryEntry& self, Seconds now, const Policy& policy) {
    // A build that has missed a sample is suspended, and what it holds is simply not ours.
    if (now - other.updated > policy.standstill + policy.turn) return;
    held_by_builds += other.held;
    if (other.oldest_start == RegistryEntry::kNever || !policy.follows(MemoryRule::kOlderBuildFirst)) return;
    const bool is_older = std::pair(other.oldest_start, other.process) < std::pair(self.oldest_start, self.process);
    (is_older ? has_older_build : has_younger_build) = true;
    if (is_older) promised = std::max(promised, other.growth);
  }
};

Share share_of_cap(const RegistryEntry& self, std::span<const RegistryEntry> others, Seconds now,
                   const Policy& policy) {
  Share share{.brake = self.cap};
  for (const RegistryEntry& other : others) {
    if (other.cap_id != self.cap_id) continue;
    share.brake -= other.held;
    share.add_build(other, self, now, policy);
  }
  // The figure may stand for a limit that memninja cannot see, so it gets the same headroom.
  share.brake -= policy.headroom_under(self.cap);
  share.budget = share.brake - policy.lead_under(self.cap);
  return share;
}

}  // namespace

Budget work_out_budget(const MemoryReading& reading, const Holdings& holdings, const RegistryEntry& self,
                       std::span<const RegistryEntry> others, Seconds now, const Policy& policy, bool can_park) {
  const bool by_commit = !can_park && reading.limits_commit();
  Budget budget{.view = {.can_park = can_park,
                         .can_swap = reading.can_swap && !by_commit,
                         .kills_everything = reading.kills_everything,
                         .thrashed_for = reading.thrashed_for}};
  MemoryView& view = budget.view;
  const auto tighten = [&](const Share& share) {
    view.brake = std::min(view.brake, share.brake);
    if (share.budget >= view.budget) return;
    view.budget = share.budget;
    view.promised = share.promised;
    view.has_older_build = share.has_older_build;
    view.has_younger_build = share.has_younger_build;
  };

  for (const MemoryLevel& level : reading.levels) {
    if (level.is_commit && !by_commit) continue;
    // Measuring can count a page twice or miss it, so the room that is left comes from the kernel alone.
    const Bytes own = holdings.resident - (level.is_commit ? 0 : holdings.outside_ram);
    const Bytes ceiling = own + level.free();
    Share share{.brake = ceiling - policy.headroom_under(level.limit)};
    share.budget = share.brake -
                   std::max(policy.lead_under(level.limit),
                            std::min({holdings.mapped, policy.largest_burst, scaled(level.limit, policy.tolerance)}));
    for (const RegistryEntry& other : others) {
      if (std::ranges::find(other.levels, level.id) != other.levels.end()) share.add_build(other, self, now, policy);
    }
    const bool is_only_slowing = by_commit && !level.is_commit;
    if (is_only_slowing) share.brake = kUnlimited;
    tighten(share);
    if (is_only_slowing) continue;
    view.fatal = std::min(view.fatal, ceiling + level.grace);
    if (ceiling > view.ceiling) continue;
    view.ceiling = ceiling;
    view.limit = level.limit;
    view.in_files = level.in_files;
    view.foreign = std::max<Bytes>(level.used - own - level.in_files - share.held_by_builds, 0);
    budget.source = level.source;
  }
  budget.shown = std::clamp<Bytes>(view.ceiling, 0, view.limit);
  if (self.cap > 0) {
    const Share share = share_of_cap(self, others, now, policy);
    tighten(share);
    budget.shown = std::clamp<Bytes>(share.brake + policy.headroom_under(self.cap), 0, budget.shown);
  }
  return budget;
}

}  // namespace memninja
