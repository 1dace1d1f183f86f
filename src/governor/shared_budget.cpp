#include "memninja/governor/shared_budget.hpp"

#include <algorithm>

#include "memninja/platform/system.hpp"
#include "memninja/sched/headroom.hpp"

namespace memninja {

namespace {

/// A build that has been silent for this long is stopped, and what it holds is simply not ours.
constexpr Seconds kSilenceOfStoppedBuild = 3;
constexpr Bytes kMostRoomForCode = 96 * kMiB;

/// One limit, and what the other builds under it want.
struct Share {
  Bytes ceiling = kUnlimited;
  Bytes budget = kUnlimited;
  Bytes promised = 0;
  bool rival_running = false;
  bool outranked = false;
  bool rival_queued = false;

  void add_rival(const RegistryEntry& rival, const RegistryEntry& self, Seconds now) {
    if (now - rival.updated > kSilenceOfStoppedBuild) return;
    const bool waited_longer = rival.wanted > 0 && rival.waiting_since < self.waiting_since;
    const bool runs = rival.oldest_start != RegistryEntry::kNever;
    promised += rival.growth + (waited_longer ? rival.wanted : 0);
    rival_queued = rival_queued || waited_longer;
    rival_running = rival_running || runs;
    outranked = outranked || (runs && rival.oldest_start < self.oldest_start);
  }

  [[nodiscard]] Bytes unpromised() const { return budget - promised; }
};

Share share_of_cap(const RegistryEntry& self, const std::vector<RegistryEntry>& peers, Seconds now) {
  Share share{.ceiling = self.cap};
  for (const RegistryEntry& peer : peers) {
    if (peer.cap_id != self.cap_id) continue;
    share.ceiling -= peer.held;
    share.add_rival(peer, self, now);
  }
  share.budget = share.ceiling - self.cap / 32;
  return share;
}

}  // namespace

Budget work_out_budget(const MemoryReading& reading, const Holdings& holdings, const RegistryEntry& self,
                       const std::vector<RegistryEntry>& peers, Seconds now) {
  Budget budget{.view = {.thrashed_for = reading.thrashed_for, .can_swap = reading.can_swap}};
  MemoryView& view = budget.view;
  Share tightest;
  const auto tighten = [&](const Share& share) {
    view.budget = std::min(view.budget, share.budget);
    view.ceiling = std::min(view.ceiling, share.ceiling);
    if (share.unpromised() < tightest.unpromised()) tightest = share;
  };

  for (const MemoryLevel& level : reading.levels) {
    Share share{.ceiling = level.limit - std::max<Bytes>(level.used - holdings.resident, 0)};
    share.budget =
        share.ceiling - headroom_under(level.limit) - std::min({holdings.mapped, kMostRoomForCode, level.limit / 8});
    for (const RegistryEntry& peer : peers) {
      if (std::ranges::find(peer.levels, level.id) != peer.levels.end()) share.add_rival(peer, self, now);
    }
    tighten(share);
    if (share.ceiling > view.kernel_ceiling) continue;
    view.kernel_ceiling = share.ceiling;
    view.limit = level.limit;
    budget.source = level.source;
  }
  budget.shown = std::max<Bytes>(view.budget, 0);

  if (self.cap > 0) {
    const Share share = share_of_cap(self, peers, now);
    if (share.budget < view.budget) budget.shown = std::max<Bytes>(share.ceiling, 0);
    tighten(share);
  }
  view.promised = view.budget - tightest.unpromised();
  view.rival_running = tightest.rival_running;
  view.outranked = tightest.outranked;
  view.rival_queued = tightest.rival_queued;
  return budget;
}

SharedBudget::SharedBudget(const std::optional<MemoryCap>& cap, const MemoryReading& reading) {
  if (cap) {
    self_.cap =
        std::max(cap->amount.of(std::ranges::min_element(reading.levels, {}, &MemoryLevel::limit)->limit), kMiB);
    self_.cap_id = cap->id;
    return;
  }
  for (const RegistryEntry& peer : ledger_.peers()) {
    if (peer.cap == 0 || !is_ancestor(static_cast<int>(peer.process))) continue;
    self_.cap = peer.cap;
    self_.cap_id = peer.cap_id;
  }
}

std::vector<int> SharedBudget::other_builds() {
  std::vector<int> processes;
  for (const RegistryEntry& peer : ledger_.peers()) processes.push_back(static_cast<int>(peer.process));
  return processes;
}

Budget SharedBudget::consult(const MemoryReading& reading, const Holdings& holdings) {
  self_.levels = {};
  // The last place stays 0, which is the machine's id.
  for (std::size_t i = 1; i < std::min(reading.levels.size(), self_.levels.size()); ++i)
    self_.levels.at(i - 1) = reading.levels[i].id;
  return work_out_budget(reading, holdings, self_, ledger_.consult(), monotonic_now());
}

void SharedBudget::publish(const Scheduler::Outlook& outlook, bool started_a_job, Seconds clock_lag) {
  self_.updated = monotonic_now();
  self_.held = outlook.held;
  self_.growth = outlook.growth;
  self_.wanted = outlook.wanted;
  // A build that has had its turn goes to the back of the queue.
  if (outlook.wanted == 0 || started_a_job) self_.waiting_since = RegistryEntry::kNever;
  if (outlook.wanted > 0) self_.waiting_since = std::min(self_.waiting_since, self_.updated);
  self_.oldest_start = outlook.oldest_start ? *outlook.oldest_start + clock_lag : RegistryEntry::kNever;
  ledger_.publish(self_);
}

}  // namespace memninja
