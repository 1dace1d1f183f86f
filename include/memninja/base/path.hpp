// Works on paths as text, without looking at the disk.

#pragma once

#include <string>
#include <string_view>

namespace memninja {

/// Drops `.`, empty components and a trailing `/`, and cancels `x/..`, without looking at the disk.
/// The result is `path` itself if that needs no change, and otherwise lives in `scratch`.
std::string_view canonical_path(std::string_view path, std::string& scratch);
std::string canonical_path(std::string_view path);

/// The last component.
inline std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// All but the last component; empty if there is only one.
inline std::string_view parent_path(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? std::string_view() : path.substr(0, slash);
}

/// `path` as seen from `directory`, which may be empty.
std::string join_path(std::string_view directory, std::string_view path);

}  // namespace memninja
