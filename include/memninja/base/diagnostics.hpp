// The log that MEMNINJA_LOG turns on.

#pragma once

#include <string_view>

#include "memninja/base/format.hpp"

namespace memninja {

/// Whether MEMNINJA_LOG asks for diagnostics.
bool diagnostics_enabled();
void write_diagnostic(std::string_view message);

/// A note for whoever debugs memninja itself. Users see it only through MEMNINJA_LOG.
template <class... Args>
void diagnose(fmt::format_string<const Args&...> pattern, const Args&... args) {
  if (diagnostics_enabled()) write_diagnostic(format_erased(pattern, fmt::make_format_args(args...)));
}

}  // namespace memninja
