// A libFuzzer target for the reader that FUZZ_READER names. An `Error` is a proper answer; anything else is a fault.
#include <array>
#include <cstdlib>

#include "../unit/fake_disk.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/engine/builder.hpp"
#include "memninja/engine/dry_runner.hpp"
#include "memninja/parse/depfile.hpp"
#include "memninja/parse/show_includes.hpp"
#include "memninja/profile/exchange.hpp"
#include "memninja/record/record_file.hpp"
#include "memninja/sim/what_if.hpp"

namespace memninja {

namespace {

/// Goes as far as a dry run, since a graph that parses can still trip the plan.
void dry_run(FakeDisk& disk) {
  Workspace workspace(disk, "build.ninja", false, false);
  workspace.open_logs(true);
  Scanner scanner(workspace.graph(), disk, workspace.build_log(), workspace.deps_log(), true);
  Plan plan(workspace.graph(), scanner);
  for (const NodeId target : workspace.graph().default_targets()) plan.add_target(target);
  const BuildOptions options{.dry_run = true};
  Reporter reporter(options, nullptr);
  DryRunner runner(workspace.graph(), plan);
  Builder(workspace, scanner, plan, reporter, options, nullptr).run(runner);
  workspace.recompact();
}

void fuzz(std::string_view reader, std::string_view input) {
  FakeDisk disk;
  disk.write("input", input);
  if (reader == "profiles") {
    profiles_to_json(read_profile_file(disk, "input"));
    return;
  }
  if (reader == "record") {
    const BuildRecord record = read_record(disk, "input");
    if (record.critical_path().size() > record.jobs.size() || WhatIf(record).time(kGiB, 2, true).value_or(0) < 0)
      std::abort();
    return;
  }
  disk.write("build.ninja",
             "rule r\n  command = c\nbuild a: r s\n  deps = gcc\nbuild b: r a || dd\n  dyndep = dd\nbuild c: r b\n  "
             "depfile = d\n");
  for (const char* file : {"s", "a", "b", "c"}) disk.write(file, "");
  disk.write("dd", "ninja_dyndep_version = 1\nbuild b: dyndep\n");
  if (reader == "manifest") {
    disk.write("build.ninja", input);
  } else if (reader == "depfile") {
    parse_show_includes(input, "");
    disk.write("d", input);
  } else if (reader == "dyndep") {
    disk.write("dd", input);
  } else if (reader == "build_log") {
    disk.write(".ninja_log", input);
  } else {
    disk.write(".ninja_deps", std::string("# ninjadeps\n\4\0\0\0", 16).append(input));
    const std::array<std::string_view, 1> inputs = {"s"};
    DepsLog(disk, ".ninja_deps").record("new", 1, inputs);
    if (!DepsLog(disk, ".ninja_deps").find_path("new")) std::abort();
  }
  dry_run(disk);
}

}  // namespace

}  // namespace memninja

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const std::string reader = memninja::setting("FUZZ_READER").value_or("manifest");
  try {
    memninja::fuzz(reader, {data, size});
  } catch (const memninja::Error&) {
    return 0;
  }
  return 0;
}
