#pragma once

#include <set>
#include <vector>

#include "memninja/sched/job.hpp"

namespace memninja {

/// The jobs that could start, longest chain first. Of a pool's jobs, it shows only as many as the pool has room for.
class ReadyQueue {
 public:
  struct Place {
    bool shares;  ///< Jobs that must run alone come first, so that the build drains for them.
    Seconds lateness;
    std::uint32_t order;
    JobId job;
    auto operator<=>(const Place&) const = default;
  };

  /// A depth of 0 is unlimited.
  explicit ReadyQueue(const std::vector<int>& pool_depths);

  void add(const Job& job);
  /// Puts back a job that has kept its place in its pool.
  void add_again(const Job& job) { open_.insert(place_of(job)); }
  /// Returns false if the job is still held back by its pool.
  bool remove(const Job& job) { return open_.erase(place_of(job)) > 0; }
  /// The job is over, and its place in its pool is free.
  void release(const Job& job);

  /// Fills the pools, then returns the jobs in order.
  const std::set<Place>& open();
  [[nodiscard]] std::size_t size() const { return open_.size(); }

 private:
  struct PoolState {
    int depth = 0;
    int taken = 0;
    std::set<Place> held{};
  };

  static Place place_of(const Job& job) { return {!job.alone, -job.priority, job.spec.order, job.id}; }
  [[nodiscard]] bool is_pooled(const Job& job) const { return job.spec.pool && pools_[job.spec.pool].depth > 0; }

  std::set<Place> open_;
  Table<PoolId, PoolState> pools_;
  std::vector<PoolId> changed_;
};

}  // namespace memninja
