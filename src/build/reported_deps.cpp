#include "memninja/build/reported_deps.hpp"

#include "memninja/base/error.hpp"
#include "memninja/base/path.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/parse/depfile.hpp"
#include "memninja/parse/show_includes.hpp"

namespace memninja {

namespace {

std::vector<std::string> take_depfile(Disk& disk, const std::string& path, bool keep) {
  if (path.empty()) fail("edge with deps=gcc but no depfile makes no sense");
  const FileContent file = disk.read(path);
  if (file.error && !file.missing()) throw Error(file.error.message());
  std::vector<std::string> inputs;
  if (file.bytes.view().empty()) return inputs;
  const Depfile depfile = parse_depfile(file.bytes.view());
  inputs.reserve(depfile.inputs.size());
  for (const std::string_view input : depfile.inputs) inputs.push_back(canonical_path(input));
  if (const std::error_code error = keep ? std::error_code() : disk.remove(path))
    fail("deleting depfile: {}\n", error.message());
  return inputs;
}

}  // namespace

std::optional<std::vector<std::string>> take_reported_deps(const Graph& graph, Disk& disk, const Edge& edge,
                                                           CommandResult& result, bool keep_depfile) {
  const std::string type = edge_variable(graph, edge, RuleKey::kDeps);
  if (type.empty()) return std::nullopt;
  if (type == "msvc") {
    ShownIncludes shown = parse_show_includes(result.output, edge_variable(graph, edge, RuleKey::kMsvcDepsPrefix));
    result.output = std::move(shown.other_output);
    return std::vector<std::string>(shown.includes.begin(), shown.includes.end());
  }
  if (type != "gcc") fatal("unknown deps type '{}'", type);
  try {
    return take_depfile(disk, edge_variable(graph, edge, RuleKey::kDepfile), keep_depfile);
  } catch (const Error& error) {
    if (!result.status.succeeded()) return std::nullopt;
    result.output.append(result.output.empty() ? "" : "\n").append(error.what());
    result.status = {1};
    return std::nullopt;
  }
}

}  // namespace memninja
