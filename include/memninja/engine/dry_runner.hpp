// The runner for `-n`.

#pragma once

#include <deque>

#include "memninja/engine/runner.hpp"
#include "memninja/sched/ready_queue.hpp"

namespace memninja {

/// Pretends that every command succeeds, in the order that a build with plenty of memory would start them.
class DryRunner final : public Runner {
 public:
  DryRunner(const Graph& graph, const Plan& plan);

  void update(const Plan::Changes& changes) override;
  State step(Client& client, bool may_start) override;
  void abort() override { running_.clear(); }
  std::string summary() override { return {}; }

 private:
  const Graph& graph_;
  const Plan& plan_;
  ReadyQueue queue_;
  Table<EdgeId, double> chains_;
  std::deque<JobId> running_;
};

}  // namespace memninja
