// Small helpers for searching, splitting and quoting text.

#include "memninja/base/strings.hpp"

#include <numeric>

#include "memninja/base/format.hpp"

namespace memninja {

namespace {

/// Levenshtein distance, or more than `limit` as soon as that is certain.
std::size_t edit_distance(std::string_view from, std::string_view to, std::size_t limit) {
  if (std::max(from.size(), to.size()) - std::min(from.size(), to.size()) > limit) return limit + 1;
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t substitution = diagonal + (c == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substitution, row[j] + 1, row[j - 1] + 1});
    }
    if (*std::ranges::min_element(row) > limit) return limit + 1;
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view words) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = words.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return words.substr(first, words.find_last_not_of(kSpace) - first + 1);
}

std::string lower_case(std::string_view words) {
  std::string lower(words);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view words, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0; begin < words.size();) {
    const std::size_t end = std::min(words.find_first_of(separators, begin), words.size());
    if (end > begin) parts.push_back(words.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::string counted(std::size_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string did_you_mean(std::string_view word, std::span<const std::string_view> names) {
  std::size_t nearest = 4;
  std::string suggestion;
  for (const std::string_view name : names) {
    const std::size_t distance = edit_distance(word, name, nearest);
    if (distance >= nearest) continue;
    nearest = distance;
    suggestion = text(", did you mean '{}'?", name);
  }
  return suggestion;
}

std::string strip_escape_codes(std::string_view words) {
  std::string plain;
  plain.reserve(words.size());
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] != '\x1b') {
      plain += words[i];
    } else if (i + 1 < words.size() && words[i + 1] == '[') {
      while (i < words.size() && !is_letter(words[i])) ++i;
    }
  }
  return plain;
}

std::string printable(std::string_view words) {
  std::string shown(words);
  std::ranges::replace_if(shown, [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }, '?');
  return shown;
}

}  // namespace memninja
