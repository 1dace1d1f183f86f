#include "memninja/engine/dry_runner.hpp"

namespace memninja {

DryRunner::DryRunner(const Graph& graph, const Plan& plan) : graph_(graph), plan_(plan), queue_(graph.pool_depths()) {}

Job DryRunner::job_for(EdgeId edge) const {
  return {
      .spec = {.pool = graph_.edges[edge].pool, .order = edge.value}, .id = {edge.value}, .priority = chains_[edge]};
}

void DryRunner::update(const Plan::Changes& changes) {
  if (chains_.size() == 0) chains_ = plan_.chains_after([](EdgeId) { return 1.0; });
  for (const EdgeId edge : changes.ready) queue_.add(job_for(edge));
}

Runner::State DryRunner::step(Client& client, bool may_start) {
  while (may_start && !queue_.open().empty()) {
    const EdgeId edge{queue_.open().begin()->job.value};
    queue_.remove(running_.emplace_back(job_for(edge)));
    client.begin(edge);
  }
  if (running_.empty()) return State::kIdle;
  queue_.release(running_.front());
  client.finish({running_.front().id.value}, {});
  running_.pop_front();
  return State::kBusy;
}

}  // namespace memninja
