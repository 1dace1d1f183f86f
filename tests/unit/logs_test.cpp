// Ninja's two logs.

#include <array>

#include "fake_disk.hpp"
#include "memninja/base/hash.hpp"
#include "memninja/logs/build_log.hpp"
#include "memninja/logs/deps_log.hpp"
#include "support.hpp"

namespace memninja {

TEST_CASE("the build log keeps the version that it finds") {
  for (const int version : {5, 6, 7}) {
    FakeDisk disk;
    const std::string header = text("# ninja log v{}\n", version);
    disk.write("log", header);
    BuildLog log(disk, "log");
    log.record({"out", 1, 2, 3, log.hash("cc")});
    CHECK(disk.files["log"].content ==
          text("{}1\t2\t3\tout\t{:x}\n", header, version == 7 ? rapid_hash("cc") : murmur_hash("cc")));
  }
}

TEST_CASE("a build log loses only its damaged lines") {
  FakeDisk disk;
  disk.write("log", "# ninja log v7\n1\t2\t3\ta\tf\nrubbish\n1\t2\t3\tb\tf\n1\t2\t3\tcu");
  BuildLog(disk, "log").record({"d", 1, 2, 3, 4});
  const BuildLog log(disk, "log");
  CHECK(log.entries().size() == 3);
  CHECK(log.find("d")->hash == 4);
}

TEST_CASE("a deps log that is cut anywhere keeps its whole records and takes new ones") {
  const std::array<std::string_view, 2> inputs = {"x.h", "yy.h"};
  FakeDisk whole;
  DepsLog(whole, "deps").record("a.o", 1, inputs);
  const std::size_t first_end = whole.files["deps"].content.size();
  DepsLog(whole, "deps").record("b.o", 2, inputs);
  const std::string bytes = whole.files["deps"].content;

  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CAPTURE(size);
    FakeDisk disk;
    disk.write("deps", bytes.substr(0, size));
    DepsLog damaged(disk, "deps");
    damaged.repair();
    damaged.record("c.o", 3, inputs);

    const DepsLog log(disk, "deps");
    CHECK(log.fault().empty());
    CHECK((log.find(log.find_path("a.o")) != nullptr) == (size >= first_end));
    CHECK(log.find(log.find_path("b.o")) == nullptr);
    CHECK(log.path(log.find(log.find_path("c.o"))->inputs[1]) == "yy.h");
  }
}

TEST_CASE("a deps log that another program has replaced is read again before it is added to") {
  FakeDisk disk;
  const std::array<std::string_view, 1> first = {"x.h"};
  const std::array<std::string_view, 1> second = {"y.h"};
  DepsLog ours(disk, "deps");
  ours.record("gone.o", 1, first);
  ours.record("a.o", 1, second);
  DepsLog(disk, "deps").rewrite([](std::string_view output) { return output == "a.o"; });
  ours.record("b.o", 1, first);

  const DepsLog log(disk, "deps");
  CHECK(log.path(log.find(log.find_path("b.o"))->inputs[0]) == "x.h");
}

}  // namespace memninja
