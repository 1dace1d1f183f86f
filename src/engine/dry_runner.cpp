// The runner for `-n`.

#include "memninja/engine/dry_runner.hpp"

namespace memninja {

DryRunner::DryRunner(const Graph& graph, const Plan& plan) : graph_(graph), plan_(plan), queue_(graph.pool_depths()) {}

void DryRunner::update(const Plan::Changes& changes) {
  if (chains_.size() == 0) chains_ = plan_.chains_after([](EdgeId) { return 1.0; });
  for (const EdgeId edge : changes.ready)
    queue_.add({{edge.value}, graph_.edges[edge].pool, static_cast<int>(chains_[edge]), edge.value});
}

Runner::State DryRunner::step(Client& client, bool may_start) {
  while (may_start && queue_.size() > 0) {
    queue_.take(running_.emplace_back(queue_.next()));
    client.begin({running_.back().value});
  }
  if (running_.empty()) return State::kIdle;
  queue_.finish(running_.front());
  client.finish({running_.front().value}, {});
  running_.pop_front();
  return State::kBusy;
}

}  // namespace memninja
