// The files of a build, behind an interface that tests can replace.

#include "memninja/platform/disk.hpp"

#include <ranges>
#include <vector>

#include "memninja/base/error.hpp"
#include "memninja/base/file_path.hpp"
#include "memninja/base/path.hpp"

namespace memninja {

void Disk::make_parent_directories(std::string_view path) {
  std::vector<std::string_view> absent;
  for (auto parent = parent_path(path); !parent.empty() && mtime(parent) == 0; parent = parent_path(parent)) {
    absent.push_back(parent);
  }
  for (const auto& parent : absent | std::views::reverse) make_directory(parent);
}

void Disk::replace(std::string_view path, std::string_view suffix, std::string_view content) {
  const std::string temporary = std::string(path).append(suffix);
  try {
    write(temporary, content);
    rename(temporary, path);
  } catch (const Error&) {
    remove(temporary);
    throw;
  }
}

std::vector<std::string> list_directory(std::string_view path) {
  std::vector<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(file_path(path), error), end; entry != end; entry.increment(error))
    paths.push_back(join_path(path, entry->path().filename().string()));
  return paths;
}

}  // namespace memninja
