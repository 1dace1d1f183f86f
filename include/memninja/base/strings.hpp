// Small helpers for searching, splitting and quoting text.

#pragma once

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memninja {

inline bool contains(std::string_view haystack, std::string_view needle) {
  return haystack.find(needle) != std::string_view::npos;
}

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

inline bool contains_any(std::string_view haystack, std::initializer_list<std::string_view> needles) {
  return std::ranges::any_of(needles, [&](std::string_view needle) { return contains(haystack, needle); });
}

inline bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

inline bool ends_with_any(std::string_view word, std::initializer_list<std::string_view> suffixes) {
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) { return word.ends_with(suffix); });
}

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string_view trim(std::string_view words);
std::string lower_case(std::string_view words);

/// Removes and returns the part of `rest` before the first `separator`; the separator is dropped.
inline std::string_view take_until(std::string_view& rest, char separator) {
  const std::size_t end = rest.find(separator);
  const std::string_view part = rest.substr(0, end);
  rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
  return part;
}

/// The non-empty runs between any of the `separators`.
std::vector<std::string_view> split(std::string_view words, std::string_view separators);

/// The number that `digits` spells, if all of it is one.
template <class T, class... Base>
std::optional<T> parse_number(std::string_view digits, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base...);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

/// The number at the start of `digits`, or 0.
template <class T>
T leading_number(std::string_view digits, int base = 10) {
  T value{};
  std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  return value;
}

/// `1 job` or `2 jobs`.
std::string counted(std::size_t count, std::string_view noun);

/// `, did you mean 'X'?` for the nearest of `names` within three edits, else nothing.
std::string did_you_mean(std::string_view word, std::span<const std::string_view> names);

/// Drops `ESC [` up to the next letter, and any other ESC byte.
std::string strip_escape_codes(std::string_view words);

/// `words` with control characters replaced, so that a name cannot drive the terminal.
std::string printable(std::string_view words);

}  // namespace memninja
