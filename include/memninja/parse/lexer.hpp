// Splits manifests and dyndep files into tokens.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "memninja/base/error.hpp"
#include "memninja/graph/template.hpp"

namespace memninja {

enum class Token {
  kError,
  kBuild,
  kColon,
  kDefault,
  kEquals,
  kIdentifier,
  kInclude,
  kIndent,
  kNewline,
  kPipe,
  kPipePipe,
  kPipeAt,
  kPool,
  kRule,
  kSubninja,
  kEnd
};

/// Splits a manifest or dyndep file into tokens, and words errors as ninja does.
class Lexer {
 public:
  /// `input` must be followed by a NUL, as a `Buffer` is.
  Lexer(std::string_view file_name, std::string_view input);

  /// Accepts `$^` from here on.
  void allow_newline_escape(bool on) { allows_newline_escape_ = on; }

  Token next();
  /// Steps back over the token that `next` returned.
  void unread() { cursor_ = token_; }
  /// Consumes the next token if it is `wanted`.
  bool accept(Token wanted);
  void expect(Token wanted);

  /// Reads a name; empty if there is none here.
  std::string_view name();
  /// Reads a path; empty at the end of a list.
  Template path();
  /// Reads paths up to the end of the list, and returns how many.
  std::uint32_t append_paths(std::vector<Template>& paths);
  /// Reads `= VALUE` and the end of the line.
  Template assignment();

  /// Throws an error that points at the last token.
  [[noreturn]] void refuse(std::string_view message) const;
  [[noreturn]] void refuse_unexpected(Token token) const;

 private:
  Token read_word();
  Token read_symbol();
  void skip_spaces();
  /// Checks the escape that starts at `dollar` and returns its end.
  const char* skip_escape(const char* dollar);
  [[noreturn]] void refuse_byte(const char* at);

  std::string_view file_name_;
  std::string_view input_;
  const char* cursor_;
  const char* token_;
  bool allows_newline_escape_ = false;
};

}  // namespace memninja
