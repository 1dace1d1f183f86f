// Parses what MSVC prints for `/showIncludes`.

#include "memninja/parse/show_includes.hpp"

#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

ShownIncludes parse_show_includes(std::string_view output, std::string_view prefix) {
  if (prefix.empty()) prefix = "Note: including file: ";
  ShownIncludes shown;
  bool seen_include = false;
  while (!output.empty()) {
    const std::string_view line = output.substr(0, output.find_first_of("\r\n"));
    output.remove_prefix(line.size());
    if (output.starts_with('\r')) output.remove_prefix(1);
    if (output.starts_with('\n')) output.remove_prefix(1);

    const std::size_t name =
        line.starts_with(prefix) ? line.find_first_not_of(' ', prefix.size()) : std::string_view::npos;
    if (name != std::string_view::npos) {
      seen_include = true;
      const std::string path = canonical_path(line.substr(name));
      if (!contains_any(lower_case(path), {"program files", "microsoft visual studio"})) shown.includes.insert(path);
    } else if (seen_include || !ends_with_any(lower_case(line), {".c", ".cc", ".cxx", ".cpp", ".c++"})) {
      shown.other_output.append(line).append("\n");
    }
  }
  return shown;
}

}  // namespace memninja
