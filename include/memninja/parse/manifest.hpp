// Parses a manifest into a graph.

#pragma once

#include <functional>
#include <string_view>

#include "memninja/graph/graph.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

struct ManifestOptions {
  /// Supplies the bytes of the manifest and of the files that it includes.
  std::function<FileContent(std::string_view path)> read;
  std::function<void(std::string_view message)> warn = [](std::string_view) {};
  /// Called once, when the manifest has proved long enough to be worth a second thread.
  std::function<void()> on_long_manifest = [] {};
  /// Keep a phony's dependency on itself, so that it is reported as a cycle.
  bool keep_phony_cycles = false;
};

/// Adds the manifest at `path` to `graph`. Throws ninja's message for the first fault.
void parse_manifest(Graph& graph, std::string_view path, const ManifestOptions& options);

}  // namespace memninja
