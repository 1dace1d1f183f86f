// The jobs that could start, and which of them is next.

#include "memninja/sched/ready_queue.hpp"

namespace memninja {

ReadyQueue::ReadyQueue(const std::vector<int>& pool_depths) {
  for (const int depth : pool_depths) pools_.add({.depth = depth});
}

void ReadyQueue::add(const Entry& entry) {
  if (!is_pooled(entry)) return add_again(entry);
  entries_.reach(entry.job) = entry;
  pools_[entry.pool].waiting.insert(place_of(entry));
  changed_pools_.push_back(entry.pool);
}

void ReadyQueue::add_again(const Entry& entry) {
  generators_.erase(place_of(entries_.reach(entry.job)));
  entries_[entry.job] = entry;
  by_ninja_.insert(place_of(entry));
  if (entry.urgency > 0) by_urgency_.emplace(-entry.urgency, place_of(entry));
  if (entry.may_generate) generators_.insert(place_of(entry));
}

void ReadyQueue::fill_pools() {
  for (const PoolId id : changed_pools_) {
    PoolState& pool = pools_[id];
    for (; pool.taken < pool.depth && !pool.waiting.empty(); ++pool.taken)
      add_again(entries_[std::get<JobId>(pool.waiting.extract(pool.waiting.begin()).value())]);
  }
  changed_pools_.clear();
}

std::size_t ReadyQueue::size() {
  fill_pools();
  return by_ninja_.size();
}

JobId ReadyQueue::next() {
  fill_pools();
  const Entry& usual = entries_[std::get<JobId>(*by_ninja_.begin())];
  if (by_urgency_.empty() || usual.is_first) return usual.job;
  const NinjaPlace& place = by_urgency_.begin()->second;
  const Entry& urgent = entries_[std::get<JobId>(place)];
  const bool follows_generator = !generators_.empty() && *generators_.begin() < place;
  return follows_generator || (usual.is_short && usual.commands_after > urgent.commands_after) ? usual.job : urgent.job;
}

void ReadyQueue::take(JobId job) {
  const Entry& entry = entries_[job];
  by_ninja_.erase(place_of(entry));
  by_urgency_.erase({-entry.urgency, place_of(entry)});
}

void ReadyQueue::finish(JobId job) {
  const Entry& entry = entries_[job];
  generators_.erase(place_of(entry));
  if (!is_pooled(entry)) return;
  --pools_[entry.pool].taken;
  changed_pools_.push_back(entry.pool);
}

}  // namespace memninja
