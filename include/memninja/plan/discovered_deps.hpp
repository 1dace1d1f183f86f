// Finds the inputs that an edge's command reported last time.

#pragma once

#include <optional>
#include <span>
#include <string>

#include "memninja/graph/graph.hpp"
#include "memninja/logs/deps_log.hpp"

namespace memninja {

/// Finds the inputs that an edge's command reported last time, in the deps log or in a depfile.
class DiscoveredDeps {
 public:
  struct Result {
    std::span<const NodeId> inputs{};
    /// Why the inputs are not known, which makes the edge dirty; empty if they are.
    std::string problem{};
  };

  DiscoveredDeps(Graph& graph, Disk& disk, const DepsLog& log) : graph_(graph), disk_(disk), log_(log) {}

  /// `output_mtime` is that of the edge's first output.
  Result load(const Edge& edge, Mtime output_mtime);
  /// Nothing if the deps log does not have the path.
  LoggedPathId logged_id(NodeId node);

 private:
  Result from_log(NodeId node, Mtime output_mtime);
  Result from_depfile(const Edge& edge, const std::string& path);

  Graph& graph_;
  Disk& disk_;
  const DepsLog& log_;
  Table<LoggedPathId, NodeId> nodes_;
  Table<NodeId, LoggedPathId> logged_ids_;
  int generation_ = 0;
};

}  // namespace memninja
