// A value whose references to variables are not expanded yet.

#pragma once

#include <array>
#include <string>
#include <string_view>

#include "memninja/base/strings.hpp"

namespace memninja {

/// The longest value, path or command that an expansion may produce.
constexpr std::size_t kMaxExpansion = std::size_t{64} << 20;
[[noreturn]] void refuse_expansion();

/// A byte of `$name`, which unlike `${name}` has no dots.
constexpr bool is_simple_name_byte(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; }
constexpr bool is_name_byte(char c) { return is_simple_name_byte(c) || c == '.'; }

/// A value or path as the manifest spells it. The lexer has checked its `$` escapes.
struct Template {
  std::string_view source;
  bool plain = true;  ///< It has no `$`, so it expands to itself.

  /// Appends the expansion to `out`; `append_variable(name)` must append that variable's value to `out`.
  template <class AppendVariable>
  void expand(std::string& out, AppendVariable&& append_variable) const {
    for (std::string_view rest = source; !rest.empty();) {
      out += take_until(rest, '$');
      if (rest.empty()) break;
      if (rest.front() == '{') {
        rest.remove_prefix(1);
        append_variable(take_until(rest, '}'));
      } else if (is_simple_name_byte(rest.front())) {
        std::size_t size = 1;
        while (size < rest.size() && is_simple_name_byte(rest[size])) ++size;
        append_variable(rest.substr(0, size));
        rest.remove_prefix(size);
      } else if (rest.front() == '\r' || rest.front() == '\n') {
        take_until(rest, '\n');
        rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
      } else {
        out += rest.front() == '^' ? '\n' : rest.front();
        rest.remove_prefix(1);
      }
      if (out.size() > kMaxExpansion) refuse_expansion();
    }
  }

  /// The text with escapes resolved and variables shown as `${name}`.
  [[nodiscard]] std::string unexpanded() const;
};

}  // namespace memninja
