// Writes JSON that is too long to build as a tree first.

#pragma once

#include <string>
#include <string_view>

namespace memninja {

/// `words` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(std::string_view words);

/// Appends a list; `append_item` must append one item to `out`.
template <class Range, class AppendItem>
void append_json_list(std::string& out, const Range& items, AppendItem&& append_item) {
  out += '[';
  for (const auto& item : items) {
    append_item(item);
    out += ',';
  }
  if (out.back() == ',') out.pop_back();
  out += ']';
}

template <class Range>
void append_json_numbers(std::string& out, const Range& numbers) {
  append_json_list(out, numbers, [&](auto number) { out += std::to_string(number); });
}

}  // namespace memninja
