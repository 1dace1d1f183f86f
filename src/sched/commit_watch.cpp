// What follows for the budget where parking means the system's page file.

#include "memninja/sched/commit_watch.hpp"

#include <algorithm>

namespace memninja {

namespace {

Bytes room_in_ram(const MemoryReading& reading, const Holdings& holdings) {
  return holdings.resident - holdings.outside_ram + reading.levels.front().free();
}

}  // namespace

void CommitWatch::observe(const MemoryReading& reading, const Holdings& holdings, Seconds now, const Policy& policy) {
  if (!reading.limits_commit()) return;
  if (holdings.parked > 0) last_parked_ = now;
  // A process that goes on after parking takes a while to use its pages again.
  if (now - last_parked_ > 2 * policy.standstill) room_before_parking_ = room_in_ram(reading, holdings);
  // It takes twice as much to end a shortage as to begin one, so that the answer does not flicker.
  const Bytes needed = scaled(room_before_parking_, 2 * policy.tolerance) * (is_commit_short_ ? 2 : 1);
  is_commit_short_ = std::ranges::any_of(reading.levels, [&](const MemoryLevel& level) {
    return level.is_commit && level.free() < std::max(needed, 2 * policy.headroom_under(level.limit));
  });
}

Holdings CommitWatch::with_unwritten_pages(const MemoryReading& reading, Holdings holdings) const {
  if (!reading.limits_commit()) return holdings;
  const Bytes room = room_in_ram(reading, holdings);
  holdings.outside_ram -=
      std::min(std::max<Bytes>(room_before_parking_ - room, 0), holdings.parked + holdings.outside_ram);
  return holdings;
}

}  // namespace memninja
