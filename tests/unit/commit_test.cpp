// The governor under Windows' two limits, on a simulated machine with 1 GiB of RAM. Wine keeps no account of commit.

#include "memninja/platform/page_file_growth.hpp"
#include "simulated_builds.hpp"

namespace memninja {

namespace {

SimulatedMachine with_page_file(Bytes size) {
  SimulatedMachine machine;
  machine.reading.levels.push_back({.limit = kGiB + size, .source = "the commit limit", .is_commit = true});
  machine.reading.can_swap = size > 0;
  machine.allows_parking = size > 0;
  return machine;
}

}  // namespace

TEST_CASE("a page file can grow to its greatest size, as far as its disk allows") {
  const PageFileFacts facts{.size = kGiB, .ram = 8 * kGiB, .volume = 400 * kGiB, .free = 100 * kGiB};
  CHECK(page_file_growth("?:\\pagefile.sys", facts) == 23 * kGiB);
  CHECK(page_file_growth("C:\\pagefile.sys 0 0", facts) == 23 * kGiB);
  CHECK(page_file_growth("C:\\pagefile.sys 1024 4096", facts) == 3 * kGiB);
  CHECK(page_file_growth("C:\\pagefile.sys 1024 1024", facts) == 0);
  CHECK(page_file_growth("?:\\pagefile.sys", {kGiB, 8 * kGiB, 80 * kGiB, 50 * kGiB}) == 9 * kGiB);
  CHECK(page_file_growth("?:\\pagefile.sys", {kGiB, 8 * kGiB, 400 * kGiB, kGiB}) == 0);
}

TEST_CASE("with room in the page file, a compiler is parked and none is ended") {
  Builds builds(with_page_file(4 * kGiB));
  const auto [older, younger] = builds.outgrow(builds.governor);
  builds.machine[older].size = 900 * kMiB;
  builds.pass();
  CHECK((builds.machine[younger].parked > 300 * kMiB && !builds.machine[younger].is_ended));
  CHECK_FALSE(builds.machine[older].is_held);
  builds.finish(JobId{0}, older);
  CHECK_FALSE(builds.machine[younger].is_held);
  CHECK(builds.governor.finish(JobId{1}).observation.curve.peak() == 400 * kMiB);
}

TEST_CASE("pages that are parked and not yet written do not make the others yield too") {
  Builds builds(with_page_file(4 * kGiB));
  std::vector<ProcessId> compilers(4);
  for (ProcessId& compiler : compilers) compiler = builds.start(builds.governor, "cl", 200);
  builds.machine[compilers[0]].size = 400 * kMiB;
  builds.pass(1);
  CHECK(std::ranges::count_if(compilers, [&](ProcessId id) { return builds.machine[id].is_held; }) == 1);
}

TEST_CASE("a parked compiler is ended only when commit runs out, and before it has") {
  const Bytes page_file = 512 * kMiB;
  Builds builds(with_page_file(page_file));
  const auto [older, younger] = builds.outgrow(builds.governor);
  Bytes& size = builds.machine[older].size;
  for (; !builds.machine[younger].is_ended; size += 10 * kMiB) {
    REQUIRE(size + 400 * kMiB < kGiB + page_file);
    builds.pass(0.1);
    REQUIRE((builds.machine[younger].is_ended || (builds.machine[younger].is_held && !builds.machine[older].is_held)));
  }
  CHECK(size + 400 * kMiB > scaled(kGiB + page_file, 0.9));
  CHECK_FALSE(builds.machine[older].is_ended);
  CHECK(builds.governor.status().budget.source == "the commit limit");
}

TEST_CASE("commit that is never touched counts too") {
  Builds builds(with_page_file(0));
  const ProcessId older = builds.start(builds.governor, "cl", 100);
  const ProcessId younger = builds.start(builds.governor, "cl", 100);
  builds.machine[older].untouched = 800 * kMiB;
  builds.pass();
  CHECK((builds.machine[younger].is_ended && !builds.machine[older].is_ended));
}

TEST_CASE("a command that is no plain compile is not ended for commit") {
  Builds builds(with_page_file(256 * kMiB));
  const ProcessId compiler = builds.start(builds.governor, "cl", 100);
  const ProcessId script = builds.start(builds.governor, "python", 300, JobClass::kCommand);
  builds.machine[compiler].size = 960 * kMiB;
  builds.pass(1);
  CHECK((!builds.machine[script].is_ended && !builds.machine[compiler].is_ended));
}

TEST_CASE("when other programs take the commit no job starts, and parking comes back when they let go") {
  Builds builds(with_page_file(4 * kGiB));
  const ProcessId other = builds.machine.spawn({"browser"});
  builds.start(builds.governor, "cl", 100);
  builds.machine[other].untouched = 4 * kGiB + 850 * kMiB;
  builds.pass();
  add_ready_job(builds.governor, {.job_class = JobClass::kCompiler, .is_plain = true});
  CHECK(builds.governor.start_jobs(1).empty());
  CHECK_FALSE(builds.governor.status().budget.view.can_park);
  builds.machine.processes.erase(other);
  builds.pass();
  CHECK(builds.governor.status().budget.view.can_park);
  CHECK(builds.governor.start_jobs(1).size() == 1);
}

}  // namespace memninja
