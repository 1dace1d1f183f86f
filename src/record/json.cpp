// Writes JSON that is too long to build as a tree first.

#include "memninja/record/json.hpp"

#include <nlohmann/json.hpp>

namespace memninja {

std::string json_text(std::string_view words) {
  return nlohmann::json(words).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace memninja
