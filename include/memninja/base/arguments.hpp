// Reads the command lines of memninja's own tools with CLI11.

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace memninja {

/// The command line of one of memninja's own tools. Ninja's are read by `OptionReader`, which has getopt's habits.
class Arguments {
 public:
  Arguments(const std::string& name, const std::string& description);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments();

  // `names` is like `-o,--output`; one without a dash is an operand. `value` is the placeholder in the help.
  void flag(const std::string& names, bool& target, const std::string& help);
  void option(const std::string& names, const std::string& value, std::string& target, const std::string& help);
  /// It may be repeated, or take a list with commas.
  void option(const std::string& names, const std::string& value, std::vector<std::string>& target,
              const std::string& help);

  /// Returns false after printing the help, if that was asked for. Throws for a bad argument.
  bool parse(std::span<const std::string> words);
  /// Whether the option was given, if only with an empty value.
  [[nodiscard]] bool has(const std::string& name) const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace memninja
