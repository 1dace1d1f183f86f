// Translates the variables of `--status` into the placeholders of NINJA_STATUS.

#include "memninja/cli/status_option.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "memninja/base/error.hpp"
#include "memninja/parse/lexer.hpp"

namespace memninja {

std::vector<std::string> read_status_option(std::string_view format) {
  const std::map<std::string_view, std::string_view> placeholders = {{"started", "%s"},
                                                                     {"total", "%t"},
                                                                     {"progress", "%p"},
                                                                     {"running", "%r"},
                                                                     {"remaining", "%u"},
                                                                     {"finished", "%f"},
                                                                     {"rate", "%o"},
                                                                     {"current_rate", "%c"},
                                                                     {"elapsed_seconds", "%e"},
                                                                     {"eta_seconds", "%E"},
                                                                     {"elapsed", "%w"},
                                                                     {"eta", "%W"},
                                                                     {"predicted_progress", "%P"},
                                                                     {"used", "%{used}"},
                                                                     {"budget", "%{budget}"},
                                                                     {"waiting", "%{waiting}"},
                                                                     {"paused", "%{paused}"},
                                                                     {"parked", "%{parked}"},
                                                                     {"left", "%{left}"}};
  // The dot keeps the lexer from skipping leading spaces.
  const std::string statement = "=." + boost::replace_all_copy(std::string(format), "%", "%%") + "\n";
  Template value;
  try {
    value = Lexer("--status", statement).assignment();
  } catch (const Error& error) {
    std::string_view message = error.what();
    fatal("invalid --status: {}", take_until(message, '\n'));
  }
  value.source.remove_prefix(1);
  std::vector<std::string> parts;
  std::string part;
  value.expand(part, [&](std::string_view name) {
    if (name == "description") return parts.push_back(std::exchange(part, {}));
    if (!placeholders.contains(name)) fatal("unknown variable '{}' in --status format", name);
    part += placeholders.at(name);
  });
  parts.push_back(std::move(part));
  return parts;
}

}  // namespace memninja
