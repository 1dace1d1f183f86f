// Keeps track of which edges a build still has to run, and which of them are ready.

#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "memninja/plan/scanner.hpp"

namespace memninja {

/// The edges that a build still has to pass, and which of them can run now. Restat shrinks it, and dyndep grows it.
class Plan {
 public:
  /// What happened to the set of commands to run. An edge is added before it is dropped or ready.
  struct Changes {
    std::vector<EdgeId> added;
    std::vector<EdgeId> dropped;
    std::vector<EdgeId> ready;
  };

  Plan(Graph& graph, Scanner& scanner) : graph_(graph), scanner_(scanner) {}

  /// Scans `target` and plans what it and its validations need. Throws if a source is missing.
  void add_target(NodeId target);

  /// The commands that have not succeeded yet.
  [[nodiscard]] std::size_t commands_left() const { return commands_left_; }

  /// Passes every edge that runs no command and waits for nothing, and returns the changes since the last call.
  Changes advance();
  /// A restat edge left `output` as it was. Call before `finish`.
  void mark_unchanged(NodeId output);
  /// The edge's command succeeded.
  void finish(EdgeId edge);

  /// For each planned edge, the greatest total `cost` of a chain of the commands that wait for it.
  [[nodiscard]] Table<EdgeId, double> chains_after(const std::function<double(EdgeId)>& cost) const;
  /// Every planned edge, with or without a command.
  [[nodiscard]] const std::vector<EdgeId>& planned_edges() const { return order_; }
  /// The planned edges whose outputs `edge` reads.
  [[nodiscard]] std::vector<EdgeId> producers_of(EdgeId edge) const;

 private:
  enum class State : std::uint8_t { kUnplanned, kWaiting, kReleased, kFinished };
  using WaiterId = Id<struct WaiterTag>;
  struct Entry {
    State state = State::kUnplanned;
    bool wanted = false;  ///< It is dirty; otherwise it is planned only because of work below it.
    std::uint32_t unfinished_inputs = 0;
    std::uint32_t dirty_inputs = 0;
  };
  /// A link in a node's list of the edges that wait for it.
  struct Waiter {
    EdgeId edge;
    WaiterId next;
    bool order_only;
  };

  void scan_and_plan(NodeId target);
  void plan_outdated_edges();
  void scan_again(const std::vector<EdgeId>& edges);
  void plan_from(NodeId start, NodeId dependent);
  bool enter(NodeId node, NodeId dependent);
  void want(EdgeId edge);
  void wait_for(EdgeId edge, NodeId input, bool order_only);
  void wait_for_inputs(EdgeId edge);
  [[nodiscard]] std::uint32_t count_dirty_inputs(EdgeId edge) const;
  [[nodiscard]] bool gained_inputs_to_wait_for(EdgeId edge);
  void extend(NodeId dyndep);
  [[nodiscard]] std::vector<EdgeId> dependents_of(NodeId node) const;

  template <class Visit>
  void for_each_waiter(NodeId node, Visit&& visit) const {
    if (!first_waiter_.has(node)) return;
    for (WaiterId id = first_waiter_[node]; id; id = waiters_[id].next) visit(waiters_[id]);
  }

  Graph& graph_;
  Scanner& scanner_;
  Table<EdgeId, Entry> entries_;
  Table<NodeId, WaiterId> first_waiter_;
  Table<WaiterId, Waiter> waiters_;
  /// Planned edges, inputs first.
  std::vector<EdgeId> order_;
  std::vector<EdgeId> unblocked_;
  Changes changes_;
  std::size_t commands_left_ = 0;
  bool outputs_were_added_ = false;
};

}  // namespace memninja
