// A value whose references to variables are not expanded yet.

#include "memninja/graph/template.hpp"

#include "memninja/base/error.hpp"

namespace memninja {

void refuse_expansion() { fail("a variable expands to more than {} MiB", kMaxExpansion >> 20); }

std::string Template::unexpanded() const {
  std::string out;
  expand(out, [&](std::string_view name) { out.append("${").append(name).append("}"); });
  return out;
}

}  // namespace memninja
