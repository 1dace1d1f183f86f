// Adds what a dyndep file says to the graph.

#pragma once

#include "memninja/parse/dyndep.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

/// Reads the dyndep file `file`, adds its inputs and outputs to the edges that name it, and returns what was added.
DyndepFile load_dyndep(Graph& graph, Disk& disk, NodeId file);

}  // namespace memninja
