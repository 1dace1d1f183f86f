// Formats text with fmt, whose code is compiled only once.

#pragma once

#include <fmt/core.h>

#include <string>

namespace memninja {

/// The one place where fmt's implementation is compiled.
std::string format_erased(fmt::string_view pattern, fmt::format_args args);

template <class... Args>
std::string text(fmt::format_string<const Args&...> pattern, const Args&... args) {
  return format_erased(pattern, fmt::make_format_args(args...));
}

}  // namespace memninja
