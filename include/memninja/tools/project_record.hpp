// Puts together a record of a whole project, as if one build had really compiled every file.

#pragma once

#include "memninja/graph/graph.hpp"
#include "memninja/record/record.hpp"

namespace memninja {

/// The jobs of the manifest in the current directory and of the builds nested in it, each by its last real run. That
/// comes from `last`, which may be empty, or from the profiles. The rest of the record is that of `last`.
/// `seed` names exported profiles to fall back on. Compiles without figures are added to `unmeasured`.
BuildRecord project_record(const Graph& graph, const BuildRecord& last, const std::optional<std::string>& seed,
                           int& unmeasured);

/// Gives each hit in a compiler cache the figures of its last real compile, and returns how many have none.
int replace_cache_hits(BuildRecord& record, const std::optional<std::string>& seed);

}  // namespace memninja
