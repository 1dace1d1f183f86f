#include "memninja/sched/ready_queue.hpp"

namespace memninja {

ReadyQueue::ReadyQueue(const std::vector<int>& pool_depths) {
  for (const int depth : pool_depths) pools_.add({.depth = depth});
}

void ReadyQueue::add(const Job& job) {
  if (!is_pooled(job)) return add_again(job);
  pools_[job.spec.pool].held.insert(place_of(job));
  changed_.push_back(job.spec.pool);
}

void ReadyQueue::release(const Job& job) {
  if (!is_pooled(job)) return;
  --pools_[job.spec.pool].taken;
  changed_.push_back(job.spec.pool);
}

const std::set<ReadyQueue::Place>& ReadyQueue::open() {
  for (const PoolId id : changed_) {
    PoolState& pool = pools_[id];
    for (; pool.taken < pool.depth && !pool.held.empty(); ++pool.taken)
      open_.insert(pool.held.extract(pool.held.begin()));
  }
  changed_.clear();
  return open_;
}

}  // namespace memninja
