// The versions that memninja reports.

#pragma once

#include <string_view>

namespace memninja {

/// The ninja release whose behaviour memninja has.
constexpr std::string_view kNinjaVersion = "1.14.0";
constexpr int kNinjaMajor = 1;
constexpr int kNinjaMinor = 14;

/// What `--version` prints. meson-python accepts a suffix only after a dot.
constexpr std::string_view kVersionLine = "1.14.0.memninja-" MEMNINJA_VERSION;

}  // namespace memninja
