// Splits a shell line into commands and words.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memninja {

struct ShellWord {
  /// Without its quotes and backslashes.
  std::string value;
  /// Where it stands in the command.
  std::size_t offset = 0;
  std::size_t size = 0;
};

/// The simple commands of a shell line, which `;`, `&`, `|`, parentheses and newlines separate. Nothing is expanded.
std::vector<std::vector<ShellWord>> split_shell_line(std::string_view line);

}  // namespace memninja
