// How limits and other builds make a budget.

#include "memninja/sched/budget.hpp"

#include "support.hpp"

namespace memninja {

namespace {

constexpr std::uint64_t kContainer = 7;
const MemoryReading kReading{{{0, 64 * kGiB, 10 * kGiB, "machine"}, {kContainer, 8 * kGiB, 3 * kGiB, "container"}}};

MemoryView view_with(const RegistryEntry& self, const std::vector<RegistryEntry>& peers) {
  return work_out_budget(kReading, {2 * kGiB}, self, peers, 100).view;
}

}  // namespace

TEST_CASE("the budget is the tightest limit less what others hold and some headroom") {
  const MemoryView view = view_with({}, {});
  CHECK(view.ceiling == 7 * kGiB);
  CHECK(view.budget == 7 * kGiB - Policy().headroom_under(8 * kGiB) - Policy().lead_under(8 * kGiB));
}

TEST_CASE("the user's figure only lowers the budget, and is shared by builds that have the same one") {
  CHECK(view_with({.cap = 100 * kGiB, .cap_id = 1}, {}).budget == view_with({}, {}).budget);
  const MemoryView view =
      view_with({.cap = 4 * kGiB, .cap_id = 1}, {{.held = kGiB, .cap_id = 1}, {.held = kGiB, .cap_id = 2}});
  CHECK(view.brake == 3 * kGiB - Policy().headroom_under(4 * kGiB));
  CHECK(view.ceiling == 7 * kGiB);
}

TEST_CASE("another build's growth counts only if it is alive and under the same limit") {
  RegistryEntry peer{.updated = 100, .growth = kGiB, .oldest_start = 1};
  CHECK(view_with({}, {peer}).promised == 0);
  peer.levels = {kContainer};
  CHECK(view_with({}, {peer}).promised == kGiB);
  CHECK(view_with({.oldest_start = 2}, {peer}).has_older_build);
  CHECK_FALSE(view_with({.oldest_start = 0}, {peer}).has_older_build);
  peer.updated = 50;
  CHECK(view_with({}, {peer}).promised == 0);
}

}  // namespace memninja
