// The one error type, and the functions that throw it.

#pragma once

#include <stdexcept>
#include <string>

#include "memninja/base/format.hpp"

namespace memninja {

/// Anything that ends a run with a message. A message about a place in a file starts with `FILE:LINE: `.
class Error : public std::runtime_error {
 public:
  /// The word that ninja puts before the same message.
  enum class Label { kError, kFatal };

  explicit Error(const std::string& message, Label label = Label::kError) : runtime_error(message), label_(label) {}
  [[nodiscard]] Label label() const { return label_; }

 private:
  Label label_;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(format_erased(pattern, fmt::make_format_args(args...)));
}

template <class... Args>
[[noreturn]] void fatal(fmt::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(format_erased(pattern, fmt::make_format_args(args...)), Error::Label::kFatal);
}

}  // namespace memninja
