// Parses dyndep files.

#include "memninja/parse/dyndep.hpp"

#include "memninja/base/path.hpp"
#include "memninja/parse/lexer.hpp"

namespace memninja {

namespace {

/// A dyndep file has no variables, so each expands to nothing.
std::string literal(const Template& value) {
  std::string out;
  value.expand(out, [](std::string_view) {});
  return out;
}

std::string_view variable_name(Lexer& lexer) {
  const std::string_view name = lexer.name();
  if (name.empty()) lexer.refuse("expected variable name");
  return name;
}

void parse_dyndep_version(Lexer& lexer) {
  lexer.unread();
  const std::string_view name = variable_name(lexer);
  const std::string version = literal(lexer.assignment());
  if (name != "ninja_dyndep_version") lexer.refuse("expected 'ninja_dyndep_version = ...'");
  std::string_view rest = version;
  if (leading_number<int>(take_until(rest, '.')) != 1 || leading_number<int>(rest) != 0) {
    lexer.refuse(text("unsupported 'ninja_dyndep_version = {}'", version));
  }
}

std::vector<NodeId> intern_all(const Lexer& lexer, Graph& graph, const std::vector<Template>& paths) {
  std::vector<NodeId> nodes;
  for (const Template& spelling : paths) {
    const std::string path = literal(spelling);
    if (path.empty()) lexer.refuse("empty path");
    nodes.push_back(graph.intern(path));
  }
  return nodes;
}

void parse_dyndep_statement(Lexer& lexer, Graph& graph, DyndepFile& file) {
  const Template first = lexer.path();
  if (first.source.empty()) lexer.refuse("expected path");
  const std::string path = canonical_path(literal(first));
  if (path.empty()) lexer.refuse("empty path");
  const NodeId node = graph.find(path);
  if (!node || !graph.nodes[node].producer) lexer.refuse(text("no build statement exists for '{}'", path));
  const auto [entry, fresh] = file.try_emplace(graph.nodes[node].producer);
  if (!fresh) lexer.refuse(text("multiple statements for '{}'", path));

  std::vector<Template> outputs;
  std::vector<Template> inputs;
  if (!lexer.path().source.empty()) lexer.refuse("explicit outputs not supported");
  if (lexer.accept(Token::kPipe)) lexer.append_paths(outputs);
  lexer.expect(Token::kColon);
  if (lexer.name() != "dyndep") lexer.refuse("expected build command name 'dyndep'");
  if (!lexer.path().source.empty()) lexer.refuse("explicit inputs not supported");
  if (lexer.accept(Token::kPipe)) lexer.append_paths(inputs);
  if (lexer.accept(Token::kPipePipe)) lexer.refuse("order-only inputs not supported");
  lexer.expect(Token::kNewline);
  if (lexer.accept(Token::kIndent)) {
    const std::string_view name = variable_name(lexer);
    entry->second.restat = !literal(lexer.assignment()).empty();
    if (name != "restat") lexer.refuse("binding is not 'restat'");
  }
  entry->second.inputs = intern_all(lexer, graph, inputs);
  entry->second.outputs = intern_all(lexer, graph, outputs);
}

}  // namespace

DyndepFile parse_dyndep(Graph& graph, std::string_view path, std::string_view content) {
  Lexer lexer(path, content);
  DyndepFile file;
  bool has_version = false;
  for (;;) {
    const Token token = lexer.next();
    if (token == Token::kNewline) continue;
    if (token == Token::kIdentifier && !has_version) {
      parse_dyndep_version(lexer);
      has_version = true;
      continue;
    }
    if (token != Token::kBuild && token != Token::kEnd) lexer.refuse_unexpected(token);
    if (!has_version) lexer.refuse("expected 'ninja_dyndep_version = ...'");
    if (token == Token::kEnd) return file;
    parse_dyndep_statement(lexer, graph, file);
  }
}

}  // namespace memninja
