// The parsers.

#include "fake_disk.hpp"
#include "memninja/graph/expand.hpp"
#include "memninja/parse/depfile.hpp"
#include "memninja/parse/manifest.hpp"
#include "memninja/parse/show_includes.hpp"
#include "support.hpp"

namespace memninja {

namespace {

struct Manifest {
  FakeDisk disk;
  Graph graph;

  void parse(std::string_view content) {
    disk.write("build.ninja", content);
    parse_manifest(graph, "build.ninja", {.read = [&](std::string_view path) { return disk.read(path); }});
  }

  std::string command_of(std::string_view output) {
    return edge_variable(graph, graph.edges[graph.nodes[graph.find(output)].producer], RuleKey::kCommand);
  }

  std::string refusal_of(std::string_view content) {
    return error_of([&] { parse(content); });
  }
};

}  // namespace

TEST_CASE_FIXTURE(Manifest, "a rule sees the edge's bindings and the final value of file variables") {
  parse("x = 1\nrule r\n  command = $x $y $in > $out\nbuild a$ b: r c | d || e\n  y = $x\nx = 2\n");
  CHECK(command_of("a b") == "2 1 c > 'a b'");
}

TEST_CASE_FIXTURE(Manifest, "a byte-order mark and CRLF change nothing") {
  parse("\xEF\xBB\xBFrule r\r\n  command = echo $\r\n    $out\r\nbuild żółć: r\r\n");
  CHECK(command_of("żółć") == "echo 'żółć'");
}

TEST_CASE_FIXTURE(Manifest, "an error shows the file, the line and the place") {
  CHECK(refusal_of("\nbuild a: nope\n") ==
        "build.ninja:2: unknown build rule 'nope'\nbuild a: nope\n         ^ near here");
}

TEST_CASE_FIXTURE(Manifest, "an include cycle is refused") {
  disk.write("other.ninja", "subninja build.ninja\n");
  CHECK(contains(refusal_of("include other.ninja\n"), "cycle"));
}

TEST_CASE_FIXTURE(Manifest, "a pool depth must be a number") {
  CHECK(contains(refusal_of("pool p\n  depth = many\n"), "invalid pool depth"));
}

TEST_CASE("depfiles are read as compilers write them") {
  const Depfile depfile = parse_depfile("a.o: a\\ b.h c$$.h \\\r\n d\\#.h c:/e.h\n\na\\ b.h:\n");
  CHECK(depfile.outputs == std::vector<std::string_view>{"a.o"});
  CHECK(depfile.inputs == std::vector<std::string_view>{"a b.h", "c$.h", "d#.h", "c:/e.h"});
  CHECK(error_of([] { parse_depfile("a b"); }) == "expected ':' in depfile");
}

TEST_CASE("/showIncludes lines become inputs and leave the output") {
  const ShownIncludes shown = parse_show_includes(
      "a.cpp\r\nNote: including file:  b.h\r\nNote: including file: C:\\Program Files\\c.h\r\nwarning\r\n", "");
  CHECK(shown.includes == std::set<std::string>{"b.h"});
  CHECK(shown.other_output == "warning\n");
}

}  // namespace memninja
