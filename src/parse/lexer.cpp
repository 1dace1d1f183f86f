// Splits manifests and dyndep files into tokens.

#include "memninja/parse/lexer.hpp"

#include <cstring>

namespace memninja {

namespace {

constexpr std::array<std::string_view, 16> kTokenNames = {
    "lexing error", "'build'", "':'",  "'default'", "'='",    "identifier", "'include'",  "indent",
    "newline",      "'|'",     "'||'", "'|@'",      "'pool'", "'rule'",     "'subninja'", "eof"};

std::string_view name_of(Token token) { return kTokenNames[static_cast<std::size_t>(token)]; }

/// The length of the line ending at `at`, or 0.
int newline_size(const char* at) {
  if (at[0] == '\n') return 1;
  return at[0] == '\r' && at[1] == '\n' ? 2 : 0;
}

constexpr auto kNameBytes = [] {
  std::array<bool, 256> table{};
  for (int i = 0; i < 128; ++i) table[i] = is_name_byte(static_cast<char>(i));
  return table;
}();

const char* skip_name(const char* at) {
  while (kNameBytes[static_cast<unsigned char>(*at)]) ++at;
  return at;
}

std::string_view between(const char* begin, const char* end) { return {begin, static_cast<std::size_t>(end - begin)}; }

std::string_view without_byte_order_mark(std::string_view input) {
  return input.starts_with("\xef\xbb\xbf") ? input.substr(3) : input;
}

}  // namespace

Lexer::Lexer(std::string_view file_name, std::string_view input)
    : file_name_(file_name), input_(without_byte_order_mark(input)), cursor_(input_.data()), token_(cursor_) {
  if (starts_with_any(input, {"\xff\xfe", "\xfe\xff"}))
    fail("{}: the file is saved as UTF-16; save it as UTF-8", file_name);
  // A NUL after some text ends the file, as it does for ninja. One in a file that never was text must not pass.
  const std::string_view head = input_.substr(0, 4096);
  const bool starts_as_text = !head.empty() && (is_name_byte(head[0]) || contains("# \t\r\n", head.substr(0, 1)));
  const bool has_nul = head.find('\0') != std::string_view::npos;
  if (has_nul && (!starts_as_text || head.find('\0') < head.find_first_of(" =#\n"))) {
    fail("{}: this is a binary file, not a build manifest", file_name);
  }
}

Token Lexer::next() {
  for (;;) {
    token_ = cursor_;
    const char* at = cursor_;
    while (*at == ' ') ++at;
    if (*at == '#') {
      if (const char* end = std::strchr(at, '\n')) {
        cursor_ = end + 1;
        continue;
      }
    }
    if (const int size = newline_size(at)) {
      cursor_ = at + size;
      return Token::kNewline;
    }
    if (*cursor_ == '\0') return Token::kEnd;
    Token token = Token::kIndent;
    if (at == cursor_) token = is_name_byte(*at) ? read_word() : read_symbol();
    skip_spaces();
    return token;
  }
}

Token Lexer::read_word() {
  cursor_ = skip_name(cursor_);
  const std::string_view word = between(token_, cursor_);
  if (word == "build") return Token::kBuild;
  if (word == "rule") return Token::kRule;
  if (word == "pool") return Token::kPool;
  if (word == "default") return Token::kDefault;
  if (word == "include") return Token::kInclude;
  return word == "subninja" ? Token::kSubninja : Token::kIdentifier;
}

Token Lexer::read_symbol() {
  switch (*cursor_++) {
    case '=': return Token::kEquals;
    case ':': return Token::kColon;
    case '|':
      if (*cursor_ != '|' && *cursor_ != '@') return Token::kPipe;
      return *cursor_++ == '|' ? Token::kPipePipe : Token::kPipeAt;
    default: return Token::kError;
  }
}

void Lexer::skip_spaces() {
  for (;;) {
    while (*cursor_ == ' ') ++cursor_;
    if (*cursor_ != '$' || newline_size(cursor_ + 1) == 0) return;
    cursor_ += 1 + newline_size(cursor_ + 1);
  }
}

bool Lexer::accept(Token wanted) {
  if (next() == wanted) return true;
  unread();
  return false;
}

void Lexer::expect(Token wanted) {
  const Token token = next();
  if (token == wanted) return;
  refuse(text("expected {}, got {}{}", name_of(wanted), name_of(token),
              wanted == Token::kColon ? " ($ also escapes ':')" : ""));
}

std::string_view Lexer::name() {
  token_ = cursor_;
  cursor_ = skip_name(cursor_);
  const std::string_view word = between(token_, cursor_);
  if (!word.empty()) skip_spaces();
  return word;
}

const char* Lexer::skip_escape(const char* dollar) {
  const char* at = dollar + 1;
  if (*at == '$' || *at == ' ' || *at == ':' || is_simple_name_byte(*at)) return at + 1;
  if (const int size = newline_size(at)) {
    at += size;
    while (*at == ' ') ++at;
    return at;
  }
  if (*at == '^') {
    if (allows_newline_escape_) return at + 1;
    refuse("using $^ escape requires specifying 'ninja_required_version' with version greater or equal 1.14");
  }
  if (*at == '{') {
    const char* end = skip_name(at + 1);
    if (end > at + 1 && *end == '}') return end + 1;
  }
  token_ = dollar;
  refuse("bad $-escape (literal $ must be written as $$)");
}

void Lexer::refuse_byte(const char* at) {
  token_ = at;
  refuse(*at == '\0' ? "unexpected EOF" : "lexing error");
}

Template Lexer::path() {
  Template result;
  const char* at = cursor_;
  while (*(at += std::strcspn(at, "$ :|\r\n")) == '$') {
    result.plain = false;
    at = skip_escape(at);
  }
  if (*at == '\0' || (*at == '\r' && at[1] != '\n')) refuse_byte(at);
  result.source = between(cursor_, at);
  token_ = cursor_ = at;
  skip_spaces();
  return result;
}

std::uint32_t Lexer::append_paths(std::vector<Template>& paths) {
  std::uint32_t count = 0;
  for (Template item = path(); !item.source.empty(); item = path(), ++count) paths.push_back(item);
  return count;
}

Template Lexer::assignment() {
  expect(Token::kEquals);
  Template result;
  const char* at = cursor_;
  while (*(at += std::strcspn(at, "$\r\n")) == '$') {
    result.plain = false;
    at = skip_escape(at);
  }
  if (newline_size(at) == 0) refuse_byte(at);
  result.source = between(cursor_, at);
  token_ = at;
  cursor_ = at + newline_size(at);
  return result;
}

void Lexer::refuse(std::string_view message) const {
  constexpr std::size_t kContextWidth = 72;
  const std::string_view before = between(input_.data(), token_);
  const std::size_t line_start = before.rfind('\n') + 1;
  const std::size_t column = before.size() - line_start;
  std::string out = text("{}:{}: {}\n", file_name_, std::ranges::count(before, '\n') + 1, message);
  if (column > 0 && column < kContextWidth) {
    const char* start = input_.data() + line_start;
    const std::string_view line(start, std::strcspn(start, "\n"));
    out.append(line.substr(0, kContextWidth)).append(line.size() >= kContextWidth ? "...\n" : "\n");
    out.append(column, ' ').append("^ near here");
  }
  throw Error(out);
}

void Lexer::refuse_unexpected(Token token) const {
  if (token != Token::kError) refuse(text("unexpected {}", name_of(token)));
  refuse(*token_ == '\t' ? "tabs are not allowed, use spaces" : "lexing error");
}

}  // namespace memninja
