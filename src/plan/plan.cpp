// Keeps track of which edges a build still has to run, and which of them are ready.

#include "memninja/plan/plan.hpp"

#include <ranges>
#include <set>

#include "memninja/base/error.hpp"
#include "memninja/plan/dyndep_loader.hpp"

namespace memninja {

void Plan::add_target(NodeId target) {
  scan_and_plan(target);
  plan_outdated_edges();
}

void Plan::plan_outdated_edges() {
  for (auto edges = scanner_.take_outdated_edges(); !edges.empty(); edges = scanner_.take_outdated_edges()) {
    outputs_were_added_ = true;
    std::erase_if(edges, [&](EdgeId edge) {
      return entries_[edge].state != State::kUnplanned && entries_[edge].state != State::kWaiting;
    });
    scan_again(edges);
    for (const EdgeId edge : edges) entries_[edge].dirty_inputs = count_dirty_inputs(edge);
  }
}

void Plan::scan_again(const std::vector<EdgeId>& edges) {
  for (const EdgeId edge : edges) scanner_.forget(edge);
  for (const EdgeId edge : edges) {
    const NodeId output = graph_.edges[edge].outputs.front();
    scan_and_plan(output);
    if (scanner_.is_dirty(output) && entries_[edge].state != State::kUnplanned) want(edge);
  }
}

void Plan::scan_and_plan(NodeId target) {
  entries_.grow(graph_.edges.size());
  const std::vector<NodeId> validations = scanner_.scan(target);
  plan_from(target, {});
  for (const NodeId validation : validations) {
    if (graph_.nodes[validation].producer) plan_from(validation, {});
  }
}

void Plan::plan_from(NodeId start, NodeId dependent) {
  struct Frame {
    NodeId node;
    std::size_t next_input = 0;
  };
  std::vector<Frame> stack;
  if (enter(start, dependent)) stack.push_back({start});
  while (!stack.empty()) {
    Frame& frame = stack.back();
    const EdgeId edge = graph_.nodes[frame.node].producer;
    const InputList inputs = scanner_.inputs(edge);
    if (frame.next_input < inputs.size()) {
      const NodeId input = inputs[frame.next_input++];
      if (enter(input, frame.node)) stack.push_back({input});
      continue;
    }
    stack.pop_back();
    order_.push_back(edge);
    wait_for_inputs(edge);
    if (entries_[edge].unfinished_inputs == 0) unblocked_.push_back(edge);
  }
}

bool Plan::enter(NodeId node, NodeId dependent) {
  const EdgeId edge = graph_.nodes[node].producer;
  if (!edge) {
    if (!scanner_.is_dirty(node) || !graph_.nodes[node].declared) return false;
    const std::string user = dependent ? text(", needed by '{}',", graph_.path(dependent)) : "";
    fail("'{}'{} missing and no known rule to make it", graph_.path(node), user);
  }
  if (scanner_.is_settled(edge) || entries_[edge].state != State::kUnplanned) return false;
  entries_[edge].state = State::kWaiting;
  if (scanner_.is_dirty(node)) want(edge);
  return true;
}

void Plan::want(EdgeId edge) {
  if (std::exchange(entries_[edge].wanted, true) || graph_.edges[edge].phony) return;
  ++commands_left_;
  changes_.added.push_back(edge);
}

void Plan::wait_for(EdgeId edge, NodeId input, bool order_only) {
  const EdgeId producer = graph_.nodes[input].producer;
  if (!producer || scanner_.is_settled(producer)) return;
  ++entries_[edge].unfinished_inputs;
  WaiterId& first = first_waiter_.reach(input);
  first = waiters_.add({edge, first, order_only});
}

void Plan::wait_for_inputs(EdgeId edge) {
  const InputList inputs = scanner_.inputs(edge);
  for (std::size_t i = 0; i < inputs.size(); ++i) wait_for(edge, inputs[i], i >= inputs.data_size());
  entries_[edge].dirty_inputs = count_dirty_inputs(edge);
}

std::uint32_t Plan::count_dirty_inputs(EdgeId edge) const {
  const InputList inputs = scanner_.inputs(edge);
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < inputs.data_size(); ++i) count += scanner_.is_dirty(inputs[i]) ? 1 : 0;
  return count;
}

// A dyndep file can give a producer to what looked like a source when `edge` was planned.
bool Plan::gained_inputs_to_wait_for(EdgeId edge) {
  if (!outputs_were_added_) return false;
  for (std::size_t i = 0; i < scanner_.inputs(edge).size(); ++i) {
    const NodeId input = scanner_.inputs(edge)[i];
    const EdgeId producer = graph_.nodes[input].producer;
    if (producer && !scanner_.is_settled(producer) && entries_[producer].state == State::kUnplanned) add_target(input);
  }
  wait_for_inputs(edge);
  return entries_[edge].unfinished_inputs > 0;
}

Plan::Changes Plan::advance() {
  while (!unblocked_.empty()) {
    const EdgeId edge = unblocked_.back();
    unblocked_.pop_back();
    if (entries_[edge].state != State::kWaiting || entries_[edge].unfinished_inputs > 0 ||
        gained_inputs_to_wait_for(edge))
      continue;
    entries_[edge].state = State::kReleased;
    if (entries_[edge].wanted && !graph_.edges[edge].phony) {
      changes_.ready.push_back(edge);
    } else {
      finish(edge);
    }
  }
  return std::exchange(changes_, {});
}

void Plan::finish(EdgeId edge) {
  if (entries_[edge].wanted && !graph_.edges[edge].phony) --commands_left_;
  entries_[edge].state = State::kFinished;
  scanner_.mark_settled(edge);
  for (const NodeId output : graph_.edges[edge].outputs) {
    if (graph_.nodes[output].dyndep_pending) extend(output);
    for_each_waiter(output, [&](const Waiter& waiter) {
      if (--entries_[waiter.edge].unfinished_inputs == 0) unblocked_.push_back(waiter.edge);
    });
  }
}

void Plan::mark_unchanged(NodeId output) {
  for (std::vector<NodeId> pending = {output}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (!scanner_.is_dirty(node)) continue;
    scanner_.mark_clean(node);
    for_each_waiter(node, [&](const Waiter& waiter) {
      Entry& entry = entries_[waiter.edge];
      if (waiter.order_only || !entry.wanted || --entry.dirty_inputs > 0 || scanner_.must_run(waiter.edge)) return;
      entry.wanted = false;
      const Edge& edge = graph_.edges[waiter.edge];
      pending.insert(pending.end(), edge.outputs.begin(), edge.outputs.end());
      if (edge.phony) return;
      --commands_left_;
      changes_.dropped.push_back(waiter.edge);
    });
  }
}

std::vector<EdgeId> Plan::dependents_of(NodeId node) const {
  std::vector<EdgeId> found;
  std::vector<bool> seen(graph_.edges.size());
  const auto add = [&](const Waiter& waiter) {
    if (!seen[waiter.edge.value]) found.push_back(waiter.edge);
    seen[waiter.edge.value] = true;
  };
  for_each_waiter(node, add);
  for (std::size_t next = 0; next < found.size();) {
    for (const NodeId output : graph_.edges[found[next++]].outputs) for_each_waiter(output, add);
  }
  return found;
}

void Plan::extend(NodeId dyndep) {
  const DyndepFile additions = scanner_.load_dyndep_file(dyndep);
  const std::vector<EdgeId> dependents = dependents_of(dyndep);
  scan_again(dependents);
  const std::set<EdgeId> planned_before(dependents.begin(), dependents.end());
  for (const auto& [edge, addition] : additions) {
    outputs_were_added_ = outputs_were_added_ || !addition.outputs.empty();
    if (!planned_before.contains(edge)) continue;
    for (const NodeId input : addition.inputs) {
      plan_from(input, graph_.edges[edge].outputs.front());
      wait_for(edge, input, false);
    }
  }
  for (const EdgeId edge : dependents) entries_[edge].dirty_inputs = count_dirty_inputs(edge);
  plan_outdated_edges();
}

Table<EdgeId, double> Plan::chains_after(const std::function<double(EdgeId)>& cost) const {
  Table<EdgeId, double> after;
  Table<EdgeId, double> including;
  after.grow(graph_.edges.size());
  including.grow(graph_.edges.size());
  for (const EdgeId edge : order_ | std::views::reverse) {
    for (const NodeId output : graph_.edges[edge].outputs) {
      for_each_waiter(output,
                      [&](const Waiter& waiter) { after[edge] = std::max(after[edge], including[waiter.edge]); });
    }
    including[edge] = after[edge] + (graph_.edges[edge].phony ? 0 : cost(edge));
  }
  return after;
}

std::vector<EdgeId> Plan::producers_of(EdgeId edge) const {
  std::vector<EdgeId> producers;
  const InputList inputs = scanner_.inputs(edge);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const EdgeId producer = graph_.nodes[inputs[i]].producer;
    if (producer && entries_[producer].state != State::kUnplanned) producers.push_back(producer);
  }
  std::ranges::sort(producers);
  producers.erase(std::unique(producers.begin(), producers.end()), producers.end());
  return producers;
}

}  // namespace memninja
