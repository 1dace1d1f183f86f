// Reads environment variables.

#include "memninja/base/environment.hpp"

#include <cstdlib>

#include "memninja/base/strings.hpp"

namespace memninja {

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<std::string> setting(const char* name) {
  auto value = environment(name);
  return value && !trim(*value).empty() ? value : std::nullopt;
}

bool is_switched_on(const char* name) {
  return !is_one_of(lower_case(trim(environment(name).value_or(""))), {"", "0", "no", "off", "false"});
}

}  // namespace memninja
