// The only file that includes CLI11.

#include "memninja/base/arguments.hpp"

#include <CLI/CLI.hpp>

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"

namespace memninja {

struct Arguments::Parser : CLI::App {
  using CLI::App::App;
};

Arguments::Arguments(const std::string& name, const std::string& description)
    : parser_(std::make_unique<Parser>(description, name)) {}
Arguments::~Arguments() = default;

void Arguments::flag(const std::string& names, bool& target, const std::string& help) {
  parser_->add_flag(names, target, help);
}

void Arguments::option(const std::string& names, const std::string& value, std::string& target,
                       const std::string& help) {
  CLI::Option* option = parser_->add_option(names, target, help)->type_name(value);
  if (names.starts_with('-')) option->take_last();
}

void Arguments::option(const std::string& names, const std::string& value, std::vector<std::string>& target,
                       const std::string& help) {
  parser_->add_option(names, target, help)->type_name(value)->delimiter(',')->allow_extra_args(false);
}

bool Arguments::parse(std::span<const std::string> words) {
  try {
    parser_->parse(std::vector<std::string>(words.rbegin(), words.rend()));
    return true;
  } catch (const CLI::CallForHelp&) {
    print(parser_->help());
    return false;
  } catch (const CLI::ParseError& error) {
    fail("{}; see '{} --help'", error.what(), parser_->get_name());
  }
}

bool Arguments::has(const std::string& name) const { return parser_->count(name) > 0; }

}  // namespace memninja
