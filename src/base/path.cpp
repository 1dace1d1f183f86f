// Works on paths as text, without looking at the disk.

#include "memninja/base/path.hpp"

#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

/// A quick test that may say no to a path that is in fact canonical.
bool is_plainly_canonical(std::string_view path) {
  while (path.starts_with("../")) {
    path.remove_prefix(3);
    if (path.starts_with('/')) return false;
  }
  if (path.empty() || path.front() == '.' || path.back() == '/') return false;
  // No early exit, so that the compiler can use vector instructions.
  unsigned char suspect = 0;
  for (std::size_t i = 1; i < path.size(); ++i) {
    const auto after_slash = static_cast<unsigned char>(path[i - 1] == '/');
    const auto dot_or_slash = static_cast<unsigned char>((path[i] | 1) == '/');
    suspect |= after_slash & dot_or_slash;
  }
  return suspect == 0;
}

}  // namespace

std::string_view canonical_path(std::string_view path, std::string& scratch) {
  if (path.empty() || is_plainly_canonical(path)) return path;
  scratch = path.front() == '/' ? "/" : "";
  const std::size_t root = scratch.size();
  std::size_t cancellable = 0;
  while (!path.empty()) {
    const std::string_view component = take_until(path, '/');
    if (component.empty() || component == ".") continue;
    if (component == ".." && cancellable > 0) {
      --cancellable;
      scratch.resize(std::max(root, parent_path(scratch).size()));
      continue;
    }
    if (component != "..") ++cancellable;
    if (scratch.size() > root) scratch += '/';
    scratch += component;
  }
  if (scratch.empty()) scratch = ".";
  return scratch;
}

std::string canonical_path(std::string_view path) {
  std::string scratch;
  return std::string(canonical_path(path, scratch));
}

std::string join_path(std::string_view directory, std::string_view path) {
  if (directory.empty() || path.starts_with('/')) return std::string(path);
  return std::string(directory).append("/").append(path);
}

}  // namespace memninja
