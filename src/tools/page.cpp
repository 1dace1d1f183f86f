// Puts data into an HTML page as text.

#include "memninja/tools/page.hpp"

#include "memninja/base/strings.hpp"

namespace memninja {

std::string fill_page(std::string_view page, std::string_view json) {
  constexpr std::string_view kPlaceholder = "{{data}}";
  const std::size_t at = page.find(kPlaceholder);
  std::string filled(page.substr(0, at));
  while (contains(json, "<")) filled.append(take_until(json, '<')).append("\\u003c");
  return filled.append(json).append(page.substr(at + kPlaceholder.size()));
}

}  // namespace memninja
