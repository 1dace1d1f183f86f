// `-t clean` and `-t cleandead`.

#include <unordered_set>

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/graph/walk.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

namespace {

class Cleaner {
 public:
  explicit Cleaner(ToolCall& call)
      : call_(call),
        graph_(call.graph()),
        verbose_(call.options.verbosity == Verbosity::kVerbose || call.options.dry_run) {
    for (std::size_t i = 0; i < graph_.edges.size(); ++i) call.load_dyndep_of(EdgeId::at(i));
    print(verbose_ ? "Cleaning...\n" : "Cleaning... ");
  }

  void clean_all(bool with_generated) {
    for (const Edge& edge : graph_.edges) {
      if (with_generated || !is_generator(graph_, edge)) clean_edge(edge);
    }
  }

  void clean_target(const std::string& name) {
    if (name.empty()) return complain("failed to canonicalize '': empty path");
    const std::string path = canonical_path(name);
    const NodeId target = graph_.find(path);
    if (!target) return complain(text("unknown target '{}'", path));
    if (verbose_) print(text("Target {}\n", path));
    const auto enter = [&](NodeId node) {
      const EdgeId producer = graph_.nodes[node].producer;
      if (!producer || !visited_.insert(producer.value).second) return false;
      clean_edge(graph_.edges[producer]);
      return true;
    };
    walk_inputs(graph_, target, enter, [](NodeId) {});
  }

  void clean_rule(const std::string& name) {
    if (graph_.root_scope().rule(name) == nullptr) return complain(text("unknown rule '{}'", name));
    if (verbose_) print(text("Rule {}\n", name));
    for (const Edge& edge : graph_.edges) {
      if (edge.rule->name == name) clean_edge(edge);
    }
  }

  void remove(std::string_view path) {
    if (path.empty() || !tried_.emplace(path).second) return;
    if (call_.options.dry_run) {
      if (call_.disk.mtime(path) == 0) return;
    } else if (const std::error_code error = call_.disk.remove(path)) {
      if (error != std::errc::no_such_file_or_directory) complain(text("remove({}): {}", path, error.message()));
      return;
    }
    ++removed_;
    if (verbose_) print(text("Remove {}\n", path));
  }

  [[nodiscard]] int finish() const {
    print(text("{} files.\n", removed_));
    return failed_ ? 1 : 0;
  }

 private:
  void clean_edge(const Edge& edge) {
    if (edge.phony) return;
    for (const NodeId output : edge.outputs) remove(graph_.path(output));
    remove(edge_variable(graph_, edge, RuleKey::kDepfile));
    remove(edge_variable(graph_, edge, RuleKey::kRspfile));
  }

  void complain(std::string_view message) {
    report_error(message);
    failed_ = true;
  }

  ToolCall& call_;
  Graph& graph_;
  bool verbose_;
  std::unordered_set<std::string> tried_;
  std::unordered_set<std::uint32_t> visited_;
  int removed_ = 0;
  bool failed_ = false;
};

}  // namespace

int tools::clean(ToolCall& call) {
  bool with_generated = false;
  bool by_rule = false;
  OptionReader reader = call.read_options("hgr");
  while (const auto option = reader.next()) {
    if (option->code != 'g' && option->code != 'r') {
      return print_tool_usage(
          "clean [-g] [-r] [TARGET...]",
          "  -g  remove the outputs of generator rules too\n  -r  the operands are rules, not targets\n");
    }
    (option->code == 'g' ? with_generated : by_rule) = true;
  }
  const std::vector<std::string> names = reader.rest();
  if (by_rule && names.empty()) fail("expected a rule to clean");

  Cleaner cleaner(call);
  if (names.empty()) cleaner.clean_all(with_generated);
  for (const std::string& name : names) by_rule ? cleaner.clean_rule(name) : cleaner.clean_target(name);
  return cleaner.finish();
}

int tools::clean_dead(ToolCall& call) {
  const BuildLog& log = call.workspace().build_log();
  const Graph& graph = call.graph();
  Cleaner cleaner(call);
  for (const BuildLog::Entry& entry : log.entries()) {
    const NodeId node = graph.find(entry.path);
    if (!node || (!graph.nodes[node].producer && !graph.nodes[node].consumed)) cleaner.remove(entry.path);
  }
  return cleaner.finish();
}

}  // namespace memninja
