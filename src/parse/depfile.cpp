// Parses the Makefile fragments in which compilers list their inputs.

#include "memninja/parse/depfile.hpp"

#include <array>

#include "memninja/base/error.hpp"
#include "memninja/base/string_index.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

constexpr auto kDepfileNameBytes = [] {
  std::array<bool, 256> table{};
  for (int i = 0; i < 256; ++i)
    table[i] = i >= 0x80 || is_letter(static_cast<char>(i)) || is_digit(static_cast<char>(i));
  for (const char c : std::string_view("+?\"'&,/_:.~()}{%=@[]!-")) table[static_cast<unsigned char>(c)] = true;
  return table;
}();

/// Reads one name after another, writing each without its escapes to `out`.
class NameReader {
 public:
  NameReader(std::string_view content, char* out) : rest_(content), out_(out) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  /// Whether the last name was the end of its rule.
  [[nodiscard]] bool ended_rule() const { return ended_rule_; }

  /// The next name, which is empty between two separators.
  std::string_view next() {
    const char* start = out_;
    ended_rule_ = false;
    while (!rest_.empty() && step()) {
    }
    return {start, static_cast<std::size_t>(out_ - start)};
  }

 private:
  [[nodiscard]] char peek(std::size_t ahead) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  void emit(char c, std::size_t count = 1) { out_ = std::fill_n(out_, count, c); }

  /// Consumes some bytes and returns whether the name goes on.
  bool step() {
    std::size_t plain = 0;
    while (kDepfileNameBytes[static_cast<unsigned char>(peek(plain))]) ++plain;
    out_ += rest_.copy(out_, plain);
    rest_.remove_prefix(plain);
    if (rest_.empty()) return false;
    if (rest_.front() == '\\') return step_over_backslashes();
    const bool dollar = rest_.starts_with("$$");
    if (dollar) emit('$');
    ended_rule_ = rest_.front() == '\n';
    rest_.remove_prefix(dollar ? 2 : 1);
    return dollar;
  }

  bool step_over_backslashes() {
    const std::size_t count = std::min(rest_.find_first_not_of('\\'), rest_.size());
    const char after = peek(count);
    const char beyond = peek(count + 1);
    if (after == '\0' || after == '\r' || after == '\n') {
      if (count > 1) {
        emit('\\', count);
        rest_.remove_prefix(count);
        return true;
      }
      const bool crlf = after == '\r' && beyond == '\n';
      rest_.remove_prefix(crlf ? 3 : after == '\n' ? 2 : 1);
      return false;
    }
    rest_.remove_prefix(count + 1);
    if (after == ' ' && count % 2 == 0) {
      emit('\\', count);
      return false;
    }
    const bool escaped_colon = after == ':' && beyond != '\0' && !contains(" \t\r\n", {&beyond, 1});
    if (after == ' ') {
      emit('\\', count / 2);
    } else {
      emit('\\', after == '#' || escaped_colon ? count - 1 : count);
    }
    emit(after);
    return true;
  }

  std::string_view rest_;
  char* out_;
  bool ended_rule_ = false;
};

bool add_once(std::string_view name, std::vector<std::string_view>& names, StringIndex& seen) {
  const auto fresh = static_cast<std::uint32_t>(names.size());
  if (seen.insert(name, fresh) != fresh) return false;
  names.push_back(name);
  return true;
}

}  // namespace

Depfile parse_depfile(std::string_view content) {
  Depfile depfile{Buffer(content.size())};
  StringIndex seen_inputs;
  StringIndex seen_outputs;
  seen_inputs.reserve(std::min<std::size_t>(content.size() / 48, 4096));
  bool in_targets = true;
  bool target_was_input = false;
  bool any_name = false;
  bool any_colon = false;
  for (NameReader reader(content, depfile.storage.data()); !reader.done();) {
    std::string_view name = reader.next();
    const bool is_target = in_targets;
    if (name.ends_with(':')) {
      name.remove_suffix(1);
      in_targets = false;
      any_colon = true;
    }
    if (!name.empty()) {
      any_name = true;
      if (!is_target) {
        if (add_once(name, depfile.inputs, seen_inputs) && target_was_input) fail("inputs may not also have inputs");
      } else if (seen_inputs.find(name) != StringIndex::kAbsent) {
        target_was_input = true;
      } else {
        add_once(name, depfile.outputs, seen_outputs);
      }
    }
    if (reader.ended_rule()) {
      in_targets = true;
      target_was_input = false;
    }
  }
  if (any_name && !any_colon) fail("expected ':' in depfile");
  return depfile;
}

}  // namespace memninja
