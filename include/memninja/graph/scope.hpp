// The variables and rules that a manifest file can see.

#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "memninja/graph/template.hpp"

namespace memninja {

/// The variables that a rule may bind.
enum class RuleKey {
  kCommand,
  kDescription,
  kDepfile,
  kDeps,
  kDyndep,
  kGenerator,
  kPool,
  kRestat,
  kRspfile,
  kRspfileContent,
  kMsvcDepsPrefix
};

constexpr std::array<std::string_view, 11> kRuleKeyNames = {
    "command", "description",     "depfile",         "deps", "dyndep", "generator", "pool", "restat",
    "rspfile", "rspfile_content", "msvc_deps_prefix"};

std::optional<RuleKey> rule_key(std::string_view name);
constexpr std::size_t index_of(RuleKey key) { return static_cast<std::size_t>(key); }

struct Rule {
  std::string_view name;
  std::array<std::optional<Template>, kRuleKeyNames.size()> bindings{};

  [[nodiscard]] const std::optional<Template>& binding(RuleKey key) const { return bindings[index_of(key)]; }
};

/// The variables and rules of one manifest file and the files that it includes.
class Scope {
 public:
  explicit Scope(const Scope* parent) : parent_(parent) {}

  void set_variable(std::string_view name, std::string_view value);
  [[nodiscard]] const std::string_view* own_variable(std::string_view name) const;
  /// Looks outwards through the enclosing scopes. An undefined variable is empty.
  [[nodiscard]] std::string_view variable(std::string_view name) const;
  /// Whether this scope or one around it sets a variable named like `key`. Hardly any does, and this is quick.
  [[nodiscard]] bool may_define(RuleKey key) const;

  Rule& add_rule(std::string_view name);
  [[nodiscard]] const Rule* rule(std::string_view name) const;
  [[nodiscard]] const std::unordered_map<std::string_view, Rule>& own_rules() const { return rules_; }

 private:
  const Scope* parent_;
  std::unordered_map<std::string_view, std::string_view> variables_;
  std::unordered_map<std::string_view, Rule> rules_;
  std::array<bool, kRuleKeyNames.size()> defines_key_{};
};

}  // namespace memninja
