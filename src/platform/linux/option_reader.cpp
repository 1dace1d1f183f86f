// `OptionReader` on getopt_long.

#include "memninja/platform/option_reader.hpp"

#include <getopt.h>

namespace memninja {

OptionReader::OptionReader(std::string name, std::span<const std::string> arguments, const char* letters,
                           std::vector<LongOption> long_options)
    : words_{std::move(name)}, letters_(letters), long_options_(std::move(long_options)) {
  words_.insert(words_.end(), arguments.begin(), arguments.end());
  for (std::string& word : words_) pointers_.push_back(word.data());
  pointers_.push_back(nullptr);
  optind = 0;
}

std::optional<OptionReader::Option> OptionReader::next() {
  std::vector<option> table;
  table.reserve(long_options_.size() + 1);
  for (const LongOption& entry : long_options_)
    table.push_back({entry.name, entry.takes_value ? required_argument : no_argument, nullptr, entry.code});
  table.push_back({});
  optarg = nullptr;
  const int code = ::getopt_long(static_cast<int>(words_.size()), pointers_.data(), letters_, table.data(), nullptr);
  if (code == -1) return std::nullopt;
  return Option{code, optarg != nullptr ? optarg : ""};
}

std::vector<std::string> OptionReader::rest() const { return {pointers_.begin() + optind, pointers_.end() - 1}; }

}  // namespace memninja
