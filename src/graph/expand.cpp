// Expands the variables of an edge, such as its command.

#include "memninja/graph/expand.hpp"

#include <ranges>

#include "memninja/base/error.hpp"
#include "memninja/base/shell_words.hpp"

namespace memninja {

namespace {

/// Rule variables can refer to each other many times over without producing a byte.
constexpr int kMaxReferences = 1'000'000;

class Expander {
 public:
  Expander(std::string& out, const Graph& graph, const Edge& edge, bool quote)
      : out_(out), graph_(graph), edge_(edge), quote_(quote) {}

  void append_key(RuleKey key) {
    const std::string_view name = kRuleKeyNames[index_of(key)];
    if (append_binding(name)) return;
    const bool in_scope = edge_.scope->may_define(key);
    // An edge with no bindings of its own has its file's variables in their place, ahead of the rule's.
    const bool file_wins = in_scope && edge_.bindings.empty() && edge_.scope->own_variable(name) != nullptr;
    if (const auto& value = edge_.rule->binding(key); value && !file_wins) {
      value->expand(out_, [this](std::string_view inner) { append_reference(inner); });
    } else if (in_scope) {
      out_ += edge_.scope->variable(name);
    }
  }

 private:
  bool append_binding(std::string_view name) {
    for (const auto& binding : edge_.bindings | std::views::reverse) {
      if (binding.name != name) continue;
      out_ += binding.value;
      return true;
    }
    return false;
  }

  void append_reference(std::string_view name) {
    if (++references_ > kMaxReferences) {
      fail("rule '{}' refers to variables more than {} times in one expansion", edge_.rule->name, kMaxReferences);
    }
    if (name == "in" || name == "in_newline") {
      append_paths(edge_.inputs.first(edge_.explicit_inputs), name == "in" ? ' ' : '\n');
    } else if (name == "out") {
      append_paths(edge_.outputs.first(edge_.explicit_outputs), ' ');
    } else if (const auto key = rule_key(name)) {
      enter(name);
      append_key(*key);
      --depth_;
    } else if (!append_binding(name)) {
      out_ += edge_.scope->variable(name);
    }
  }

  void enter(std::string_view name) {
    const auto open = std::span(open_).first(depth_);
    if (auto start = std::ranges::find(open, name); start != open.end()) {
      std::string cycle;
      for (; start != open.end(); ++start) cycle.append(*start).append(" -> ");
      fatal("cycle in rule variables: {}{}", cycle, name);
    }
    open_[depth_++] = name;
  }

  void append_paths(std::span<const NodeId> nodes, char separator) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (i > 0) out_ += separator;
      if (quote_) {
        append_shell_quoted(out_, graph_.spelling(nodes[i]));
      } else {
        out_ += graph_.spelling(nodes[i]);
      }
      if (out_.size() > kMaxExpansion) refuse_expansion();
    }
  }

  std::string& out_;
  const Graph& graph_;
  const Edge& edge_;
  bool quote_;
  std::array<std::string_view, kRuleKeyNames.size()> open_;
  std::size_t depth_ = 0;
  int references_ = 0;
};

}  // namespace

void append_edge_variable(std::string& out, const Graph& graph, const Edge& edge, RuleKey key) {
  const bool names_file = key == RuleKey::kDepfile || key == RuleKey::kRspfile || key == RuleKey::kDyndep;
  Expander(out, graph, edge, !names_file).append_key(key);
}

std::string edge_variable(const Graph& graph, const Edge& edge, RuleKey key) {
  std::string value;
  append_edge_variable(value, graph, edge, key);
  return value;
}

void hashed_command(std::string& out, const Graph& graph, const Edge& edge) {
  constexpr std::string_view kSeparator = ";rspfile=";
  out.clear();
  append_edge_variable(out, graph, edge, RuleKey::kCommand);
  const std::size_t command_size = out.size();
  out += kSeparator;
  append_edge_variable(out, graph, edge, RuleKey::kRspfileContent);
  if (out.size() == command_size + kSeparator.size()) out.resize(command_size);
}

}  // namespace memninja
