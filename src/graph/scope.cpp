// The variables and rules that a manifest file can see.

#include "memninja/graph/scope.hpp"

namespace memninja {

std::optional<RuleKey> rule_key(std::string_view name) {
  for (std::size_t i = 0; i < kRuleKeyNames.size(); ++i) {
    if (kRuleKeyNames[i] == name) return static_cast<RuleKey>(i);
  }
  return std::nullopt;
}

void Scope::set_variable(std::string_view name, std::string_view value) {
  variables_[name] = value;
  if (const auto key = rule_key(name)) defines_key_[index_of(*key)] = true;
}

const std::string_view* Scope::own_variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : &found->second;
}

std::string_view Scope::variable(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    if (const std::string_view* value = scope->own_variable(name)) return *value;
  }
  return {};
}

bool Scope::may_define(RuleKey key) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    if (scope->defines_key_[index_of(key)]) return true;
  }
  return false;
}

Rule& Scope::add_rule(std::string_view name) { return rules_[name] = Rule{.name = name}; }

const Rule* Scope::rule(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    if (const auto found = scope->rules_.find(name); found != scope->rules_.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace memninja
