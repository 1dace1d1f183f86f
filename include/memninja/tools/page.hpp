// Puts data into an HTML page as text.

#pragma once

#include <string>
#include <string_view>

namespace memninja {

/// `page` with `json` in place of its `{{data}}`, written so that no text in it can end the script element.
std::string fill_page(std::string_view page, std::string_view json);

}  // namespace memninja
