// Splits a shell line into commands and words.

#include "memninja/toolchain/shell_words.hpp"

namespace memninja {

namespace {

bool ends_command(char c) { return c == ';' || c == '&' || c == '|' || c == '(' || c == ')' || c == '\n'; }
bool is_blank(char c) { return c == ' ' || c == '\t'; }

ShellWord read_shell_word(std::string_view line, std::size_t start) {
  ShellWord word{.value = {}, .offset = start};
  std::size_t at = start;
  std::size_t copied = start;
  const auto skip_byte = [&] {
    word.value += line.substr(copied, at - copied);
    copied = at + 1;
  };
  for (char quote = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '\\' && quote != '\'' && at + 1 < line.size()) {
      skip_byte();
      ++at;
    } else if (quote != 0 ? c == quote : c == '\'' || c == '"') {
      quote = quote != 0 ? '\0' : c;
      skip_byte();
    } else if (quote == 0 && (is_blank(c) || ends_command(c)) && !(c == '&' && at > start && line[at - 1] == '>')) {
      break;
    }
  }
  skip_byte();
  word.size = at - start;
  return word;
}

}  // namespace

std::vector<std::vector<ShellWord>> split_shell_line(std::string_view line) {
  std::vector<std::vector<ShellWord>> commands;
  bool open = false;
  for (std::size_t at = 0; at < line.size();) {
    if (is_blank(line[at]) || ends_command(line[at])) {
      open = open && is_blank(line[at]);
      ++at;
      continue;
    }
    if (!open) commands.emplace_back();
    open = true;
    at += commands.back().emplace_back(read_shell_word(line, at)).size;
  }
  return commands;
}

}  // namespace memninja
