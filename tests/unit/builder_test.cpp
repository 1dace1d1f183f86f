// The builder and the plan, on a fake disk and a fake runner.

#include "memninja/engine/builder.hpp"

#include <deque>

#include "fake_disk.hpp"
#include "support.hpp"

namespace memninja {

namespace {

/// Runs one command at a time on the fake disk. A command is a verb and then pairs of a path and its new content.
class FakeRunner final : public Runner {
 public:
  explicit FakeRunner(FakeDisk& disk) : disk_(disk) {}

  std::vector<std::string> ran;

  void update(const Plan::Changes& changes) override { ready_.insert(changes.ready.begin(), changes.ready.end()); }
  void abort() override {}
  std::string summary() override { return {}; }

  State step(Client& client, bool may_start) override {
    if (!may_start || ready_.empty()) return State::kIdle;
    const EdgeId edge = ready_.extract(ready_.begin()).value();
    const std::string command = client.begin(edge);
    const auto words = split(command, ",");
    ran.emplace_back(words[1]);
    for (std::size_t i = 1; i + 1 < words.size(); i += 2) {
      const std::string content(words[0] == "copy" ? disk_.read(words[i + 1]).bytes.view() : words[i + 1]);
      if (words[0] != "if-changed" || disk_.read(words[i]).bytes.view() != content) disk_.write(words[i], content);
    }
    if (words[0] == "interrupt") return State::kInterrupted;
    if (words[0] == "evicted-once" && std::ranges::count(ran, words[1]) == 1) {
      client.discard(edge);
      CHECK_FALSE(disk_.has(words[1]));
      ready_.insert(edge);
    } else {
      const bool is_killed = disk_.has("kill");
      client.finish(edge, {.status = {words[0] == "fail" ? 2 : is_killed ? 137 : 0}, .may_be_cut_short = is_killed});
    }
    return State::kBusy;
  }

 private:
  FakeDisk& disk_;
  std::set<EdgeId> ready_;
};

using Names = std::vector<std::string>;

struct Project {
  FakeDisk disk;
  BuildOptions options{.verbosity = Verbosity::kQuiet};
  Builder::Result result;

  void write_manifest(std::string_view edges) {
    disk.write("build.ninja", text("verb = write\nrule r\n  command = $verb,$out,made$more\n{}", edges));
    disk.write("src", "");
  }

  /// Returns the first output of each command that ran.
  Names build() {
    Workspace workspace(disk, "build.ninja", false, false);
    workspace.open_logs(true);
    Scanner scanner(workspace.graph(), disk, workspace.build_log(), workspace.deps_log(), false);
    Plan plan(workspace.graph(), scanner);
    for (const NodeId target : workspace.graph().default_targets()) plan.add_target(target);
    Reporter reporter(options, nullptr);
    FakeRunner runner(disk);
    result = Builder(workspace, scanner, plan, reporter, options, nullptr).run(runner);
    return runner.ran;
  }
};

}  // namespace

TEST_CASE_FIXTURE(Project, "only what is out of date runs") {
  write_manifest("build a: r src\nbuild b: r a\nbuild c: r || a\n");
  CHECK(build() == Names{"a", "b", "c"});
  CHECK(build().empty());
  disk.write("src", "edited");
  CHECK(build() == Names{"a", "b"});
}

TEST_CASE_FIXTURE(Project, "an unchanged restat output spares what follows it, through a phony too") {
  write_manifest("build a: r src\n  verb = if-changed\n  restat = 1\nbuild alias: phony a\nbuild b: r alias\n");
  CHECK(build() == Names{"a", "b"});
  disk.write("src", "edited");
  CHECK(build() == Names{"a"});
  CHECK(build().empty());
}

TEST_CASE_FIXTURE(Project, "a reported header makes its user dirty") {
  write_manifest("build a: r src\n  deps = gcc\n  depfile = a.d\n  more = ,a.d,a: header\n");
  disk.write("header", "");
  CHECK(build() == Names{"a"});
  CHECK_FALSE(disk.has("a.d"));
  CHECK(build().empty());
  disk.write("header", "edited");
  CHECK(build() == Names{"a"});
}

TEST_CASE_FIXTURE(Project, "a dyndep file adds work in the middle of a build") {
  write_manifest(
      "build a: r || dd\n  dyndep = dd\nbuild late: r\nbuild dd: r\n  command = copy,dd,source\ndefault a\n");
  disk.write("source", "ninja_dyndep_version = 1");
  CHECK(build() == Names{"dd"});
  CHECK(contains(result.reason, "dd:1:"));
  disk.write("source", "ninja_dyndep_version = 1\nbuild a: dyndep | late\n");
  CHECK(build() == Names{"dd", "late", "a"});
}

TEST_CASE_FIXTURE(Project, "a file that a depfile names and a dyndep file adds is not taken for a source") {
  for (const char* order_only : {" || gen", ""}) {
    disk.files.clear();
    write_manifest(
        text("build user: r{}\n  command = copy,user,table\n  depfile = user.d\nbuild last: r user\n"
             "build gen: r src || dd\n  dyndep = dd\n  command = copy,gen,src,table,src\ndefault last gen\n",
             order_only));
    disk.write("dd", "ninja_dyndep_version = 1\nbuild gen | table: dyndep\n");
    disk.write("user.d", "user: table\n");
    build();
    disk.write("src", "new");
    CHECK(build() == Names{"gen", "user", "last"});
    CHECK(disk.read("user").bytes.view() == "new");
  }
}

TEST_CASE_FIXTURE(Project, "a run that was cut short leaves nothing and is no failure") {
  write_manifest("build a: r src\n  verb = evicted-once\nbuild b: r a\n");
  CHECK(build() == Names{"a", "a", "b"});
  CHECK(result.exit_code == 0);
}

TEST_CASE_FIXTURE(Project, "-k says how many failures end the build") {
  write_manifest("verb = fail\nbuild a: r\nbuild b: r\nbuild c: r\n");
  options.failures_allowed = 2;
  CHECK(build() == Names{"a", "b"});
  CHECK(result.exit_code == 2);
  CHECK(result.reason == "subcommands failed");
}

TEST_CASE_FIXTURE(Project, "an interrupt removes the half-written output") {
  write_manifest("build a: r\nbuild b: r a\n  verb = interrupt\n");
  build();
  CHECK(result.exit_code == 130);
  CHECK(disk.has("a"));
  CHECK_FALSE(disk.has("b"));
}

TEST_CASE_FIXTURE(Project, "what a killed command wrote is removed if an old log entry would vouch for it") {
  write_manifest("build a: r src\n");
  build();
  disk.remove("a");
  disk.write("kill", "");
  build();
  CHECK(result.exit_code == 137);
  CHECK_FALSE(disk.has("a"));
}

}  // namespace memninja
