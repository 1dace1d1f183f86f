// The governor on a simulated machine with 1 GiB.

#include "simulated_builds.hpp"

namespace memninja {

TEST_CASE_FIXTURE(Builds, "the younger compiler is parked only as far as needed, and comes back") {
  const auto [older, younger] = outgrow(governor);
  pass();
  CHECK_FALSE(machine[older].is_held);
  CHECK(machine[younger].parked > 60 * kMiB);
  CHECK(machine[younger].parked < 200 * kMiB);
  finish(JobId{0}, older);
  CHECK_FALSE(machine[younger].is_held);
  const JobMeasurement measured = governor.finish(JobId{1});
  CHECK(measured.observation.curve.peak() == 400 * kMiB);
  CHECK((!measured.holds.empty() && measured.parks.size() == 1));
}

TEST_CASE_FIXTURE(Builds, "the build with the younger job gives way, and gets the memory when the other build dies") {
  const auto [older, younger] = outgrow(add_build(machine.spawn({"memninja"})));
  pass();
  CHECK((!machine[older].is_held && machine[younger].parked > 0));
  machine.processes.erase(older);
  governors.pop_front();
  pass();
  CHECK_FALSE(machine[younger].is_held);
}

TEST_CASE_FIXTURE(Builds, "a build that stands still gives way to a younger one") {
  const auto [older, younger] = outgrow(add_build(machine.spawn({"memninja"})));
  pass(3, true);
  CHECK((machine[older].parked > 0 && !machine[younger].is_held));
}

TEST_CASE_FIXTURE(Builds, "a nested build keeps its own processes, and shares its parent's figure") {
  Governor& capped = add_build(first_build = machine.spawn({"memninja"}), MemoryCap{{500 * kMiB}, 7});
  const ProcessId shell = start(capped, "sh", 1, JobClass::kCommand);
  machine[shell].parent = first_build;
  const ProcessId inner = machine.spawn({"memninja", shell});
  Governor& nested = add_build(inner);
  machine[start(nested, "cc1plus", 200)].parent = inner;
  pass();
  CHECK(capped.status().load.resident == kMiB);
  CHECK(nested.status().budget.shown == 499 * kMiB);
  CHECK(capped.finish(JobId{0}).nested_builds == std::set<std::string>{"/build"});
}

TEST_CASE_FIXTURE(Builds, "each second of thrashing makes more room for the page cache") {
  const ProcessId older = start(governor, "cc1plus", 450);
  const ProcessId younger = start(governor, "cc1plus", 450);
  pass();
  CHECK_FALSE(machine[younger].is_held);
  machine.reading.thrashed_for = 2;
  pass(1.2);
  CHECK((machine[younger].parked > 0 && !machine[older].is_held));
}

TEST_CASE_FIXTURE(Builds, "a lone compiler that outgrows the limit is paged, and given up for one of three reasons") {
  const ProcessId lone = start(governor, "cicc", 900);
  pass();
  CHECK_FALSE(machine[lone].paging.is_on);
  machine[lone].size = 2 * kGiB;
  pass();
  CHECK((machine[lone].resident() < kGiB && machine[lone].resident() > 800 * kMiB));
  CHECK((!machine[lone].is_held && !machine[lone].is_ended));

  Reason expected = Reason::kRunaway;
  SUBCASE("a runaway") { machine[lone].size = 4200 * kMiB; }
  SUBCASE("a full disk") {
    expected = Reason::kDiskFull;
    machine[lone].paging.is_disk_full = true;
    machine[lone].size += 100 * kMiB;
  }
  SUBCASE("no progress") {
    expected = Reason::kStalled;
    pass(170, true);
    CHECK_FALSE(machine[lone].is_ended);
    pass(20, true);
  }
  pass();
  REQUIRE(governor.finish(JobId{0}).was_ended);
  const Decision verdict = *governor.end(JobId{0}, Outcome::kEnded);
  CHECK((verdict.action == Action::kGiveUp && verdict.reason == expected));
}

TEST_CASE_FIXTURE(Builds, "only a compiler is paged, and only where there is no swap") {
  machine.reading.can_swap = true;
  std::string program = "cicc";
  SUBCASE("swap") {}
  SUBCASE("another program") {
    machine.reading.can_swap = false;
    program = "python3";
  }
  const ProcessId lone = start(governor, program, 1022, program == "cicc" ? JobClass::kCompiler : JobClass::kCommand);
  pass();
  CHECK((!machine[lone].paging.is_on && !machine[lone].is_ended));
}

TEST_CASE_FIXTURE(Builds,
                  "what cannot be paged is left to the kernel, unless that would kill everything and has no swap") {
  const ProcessId lone = start(governor, "cc1plus", 100);
  machine[lone].refuses_parking = true;
  machine[lone].size = 1022 * kMiB;
  pass();
  CHECK((!machine[lone].is_held && !machine[lone].is_ended));
  machine.reading.kills_everything = machine.reading.can_swap = true;
  pass();
  CHECK_FALSE(machine[lone].is_ended);
  machine.reading.can_swap = false;
  machine.reading.levels[0].grace = kGiB;
  pass();
  CHECK_FALSE(machine[lone].is_ended);
  machine.reading.levels[0].grace = 0;
  pass();
  CHECK(machine[lone].is_ended);
  CHECK(governor.finish(JobId{0}).was_ended);
  CHECK(governor.end(JobId{0}, Outcome::kEnded)->action == Action::kGiveUp);
}

TEST_CASE_FIXTURE(Builds, "a compile that refuses to be parked is held, and is ended only when the brake is reached") {
  const ProcessId older = start(governor, "cc1plus", 300);
  const ProcessId younger = start(governor, "cc1plus", 400);
  machine[younger].refuses_parking = true;
  machine[older].size = 550 * kMiB;
  pass();
  CHECK((machine[younger].is_held && !machine[younger].is_ended && !machine[older].is_held));
  const std::vector<Finding> findings = governor.take_news().findings;
  CHECK((findings.size() == 1 && findings.at(0).kind == Finding::Kind::kNotParked));
  machine[older].size = 620 * kMiB;
  pass();
  CHECK((machine[younger].is_ended && !machine[older].is_ended));
  machine.processes.erase(younger);
  governor.finish(JobId{1});
  CHECK(governor.end(JobId{1}, Outcome::kEnded)->action == Action::kRetry);
  pass();
  CHECK(governor.start_jobs(1).empty());
}

TEST_CASE_FIXTURE(Builds, "a compile that refuses to be parked is not ended while parking others makes room") {
  const ProcessId oldest = start(governor, "cc1plus", 300);
  const ProcessId middle = start(governor, "cc1plus", 300);
  const ProcessId youngest = start(governor, "cc1plus", 300);
  machine[youngest].refuses_parking = true;
  machine[oldest].size = 400 * kMiB;
  pass();
  CHECK((machine[middle].parked > 0 && !machine[youngest].is_ended));
}

TEST_CASE_FIXTURE(Builds, "a full disk does not end a compile that fits without it") {
  const ProcessId lone = start(governor, "cicc", 980);
  pass();
  REQUIRE(machine[lone].paging.is_on);
  machine[lone].paging = {.is_on = true, .moved = kMiB, .can_move_more = false, .is_disk_full = true};
  machine[lone].size = 1015 * kMiB;
  pass();
  CHECK((!machine[lone].is_ended && !machine[lone].is_held));
}

TEST_CASE_FIXTURE(Builds, "the child of a paged compiler waits while its parent's memory moves out") {
  const ProcessId parent = start(governor, "cicc", 1100);
  pass();
  machine[parent].paging.is_moving = true;
  const ProcessId child = machine.spawn({"ptxas", parent, 10 * kMiB});
  pass(3);
  machine[child].size = 80 * kMiB;
  pass();
  CHECK(machine[child].is_held);
  machine[parent].paging.is_moving = false;
  pass();
  CHECK((!machine[child].is_held && !machine[child].paging.is_on));
}

TEST_CASE_FIXTURE(Builds, "when one command refuses to be held, the other yields") {
  const ProcessId older = start(governor, "python3", 300, JobClass::kCommand);
  const ProcessId younger = start(governor, "python3", 400, JobClass::kCommand);
  const ProcessId youngest = start(governor, "python3", 1, JobClass::kCommand);
  machine[youngest].refuses_hold = true;
  machine[youngest].size = 300 * kMiB;
  pass();
  CHECK((!machine[older].is_held && machine[younger].parked > 0));
}

TEST_CASE_FIXTURE(Builds, "without ptrace a plain compile is ended and run again, and no other command is touched") {
  machine.allows_parking = false;
  const ProcessId script = start(governor, "python3", 3, JobClass::kCommand);
  const auto [older, younger] = outgrow(governor);
  pass();
  CHECK(
      (machine[younger].is_ended && !machine[older].is_ended && !machine[script].is_held && !machine[script].is_ended));
  governor.finish(JobId{2});
  CHECK(governor.end(JobId{2}, Outcome::kEnded)->action == Action::kRetry);
}

TEST_CASE_FIXTURE(Builds, "a compiler whose memory another program took is paged at once") {
  const ProcessId lone = start(governor, "cc1plus", 500);
  machine.foreign = 500 * kMiB;
  pass();
  CHECK((!machine[lone].is_held && machine[lone].paging.is_on));
}

TEST_CASE_FIXTURE(Builds,
                  "what cannot be paged waits for another program's memory, and says so, for two minutes in all") {
  const ProcessId lone = start(governor, "python3", 500, JobClass::kCommand);
  machine.foreign = 500 * kMiB;
  pass(110);
  CHECK(machine[lone].is_held);
  CHECK(std::ranges::count(governor.take_news().events, Reason::kOthersHold,
                           [](const Governor::Event& event) { return event.decision.reason; }) == 1);
  pass(12);
  CHECK_FALSE(machine[lone].is_held);
}

TEST_CASE_FIXTURE(Builds, "it does not wait for files in memory") {
  const ProcessId lone = start(governor, "python3", 500, JobClass::kCommand);
  machine.files = 500 * kMiB;
  pass();
  CHECK_FALSE(machine[lone].is_held);
}

TEST_CASE_FIXTURE(Builds, "a parked compiler stays parked while a paged one runs, however long its own chain is") {
  const ProcessId paged = start(governor, "cicc", 100);
  const ProcessId parked = start(governor, "cicc", 100);
  machine[paged].size = 1200 * kMiB;
  pass();
  REQUIRE((machine[paged].paging.is_on && machine[parked].parked > 0));
  governor.describe(JobId{1}, {.job_class = JobClass::kCompiler, .time_after = 1000});
  pass();
  CHECK((machine[parked].resident() == 0 && !machine[paged].is_held));
}

TEST_CASE_FIXTURE(Builds, "the compiler with the least work after it yields, although it is the older") {
  const ProcessId older = start(governor, "cc1plus", 300);
  const ProcessId younger = start(governor, "cc1plus", 400);
  governor.describe(JobId{1}, {.job_class = JobClass::kCompiler, .time_after = 1000});
  machine[older].size = 620 * kMiB;
  pass();
  CHECK((machine[older].parked > 0 && !machine[younger].is_held));
}

TEST_CASE_FIXTURE(Builds, "a command that is held gets regular turns, since a busy one may be waiting for it") {
  const ProcessId older = start(governor, "python3", 300, JobClass::kCommand);
  const ProcessId younger = start(governor, "python3", 400, JobClass::kCommand);
  machine[older].size = 620 * kMiB;
  pass();
  REQUIRE(machine[younger].is_held);
  const Seconds before = machine[younger].cpu_time;
  pass(5);
  CHECK(machine[younger].cpu_time > before + 1);
}

TEST_CASE_FIXTURE(Builds, "a compile that cannot be paged and only thrashes is ended") {
  machine.allows_parking = false;
  const ProcessId lone = start(governor, "cc1plus", 1020);
  machine.reading.thrashed_for = 30;
  pass(15, true);
  CHECK_FALSE(machine[lone].is_ended);
  pass(10, true);
  CHECK(machine[lone].is_ended);
}

TEST_CASE_FIXTURE(Builds, "a job that could not be started keeps its place and its runs") {
  add_ready_job(governor, {});
  for (int attempt = 0; attempt < 10; ++attempt) {
    REQUIRE(governor.start_jobs(1).size() == 1);
    CHECK_FALSE(governor.end(JobId{0}, Outcome::kNotStarted));
  }
}

TEST_CASE_FIXTURE(Builds, "a compiler yields before a command, and a command before one under a timeout") {
  const ProcessId compiler = start(governor, "cc1plus", 100);
  const ProcessId command = start(governor, "python3", 100, JobClass::kCommand);
  const ProcessId timed = machine.spawn({"python3", start(governor, "timeout", 0, JobClass::kCommand), 780 * kMiB});
  pass();
  CHECK((machine[compiler].is_held && !machine[command].is_held));
  machine[timed].size = 900 * kMiB;
  pass();
  CHECK((machine[command].is_held && !machine[timed].is_held));
}

TEST_CASE_FIXTURE(Builds, "a job's stages and their order are found from its processes") {
  const ProcessId driver = start(governor, "nvcc", 1);
  const auto run = [&](const std::string& program, const std::vector<std::string>& architectures) {
    std::vector<ProcessId> started;
    started.reserve(architectures.size());
    for (const std::string& each : architectures)
      started.push_back(machine.spawn({program, driver, 50 * kMiB, {program, "-arch", each}}));
    pass(1);
    for (const ProcessId process : started) machine.processes.erase(process);
  };
  run("cudafe++", {""});
  run("cicc", {"compute_80", "compute_90"});
  run("cc1plus", {""});
  const Observation seen = governor.finish(JobId{0}).observation;
  REQUIRE(seen.stages.size() == 4);
  CHECK((seen.stages[2].architecture == "sm_90" && seen.stages[2].after == std::vector<std::uint32_t>{0}));
  CHECK((seen.stages[3].after == std::vector<std::uint32_t>{1, 2} && seen.threads == 2));
  CHECK(duration_of(seen.stages) == doctest::Approx(seen.curve.duration));
}

TEST_CASE_FIXTURE(Builds, "without parking, a user's figure far below the machine's memory still ends a job") {
  machine.allows_parking = false;
  machine.reading.levels[0].limit = 500 * kGiB;
  Governor& capped = add_build(machine.spawn({"memninja"}), MemoryCap{{kGiB}, 7});
  const ProcessId older = start(capped, "cc1plus", 300);
  const ProcessId younger = start(capped, "cc1plus", 400);
  machine[older].size = 700 * kMiB;
  pass();
  CHECK((machine[younger].is_ended && !machine[older].is_ended));
}

TEST_CASE_FIXTURE(Builds, "the first jobs of a build that stood idle under a user's figure are measured in time") {
  machine.reading.levels[0].limit = 500 * kGiB;
  machine.cost_per_process = 0.001;
  Governor& capped = add_build(machine.spawn({"memninja"}), MemoryCap{{kGiB}, 7});
  pass();
  start(capped, "cc1plus", 300);
  pass();
  CHECK(capped.status().load.resident == 300 * kMiB);
}

TEST_CASE_FIXTURE(Builds, "a lone job's own memory is not taken for another program's while it dies") {
  machine.allows_parking = false;
  const ProcessId compiler = start(governor, "cc1plus", 1000);
  pass();
  machine.processes.erase(compiler);
  machine.foreign = 900 * kMiB;
  pass(0.05);
  governor.finish(JobId{0});
  CHECK(governor.end(JobId{0}, Outcome::kKilled)->action == Action::kGiveUp);
}

TEST_CASE_FIXTURE(Builds, "a killed job is judged by the room that it had, and not by the room while it died") {
  const ProcessId compiler = start(governor, "cc1plus", 600);
  pass();
  machine.processes.erase(compiler);
  machine.foreign = 600 * kMiB;
  pass();
  machine.foreign = 0;
  governor.finish(JobId{0}, true);
  CHECK(governor.status().budget.view.ceiling == kGiB);
  CHECK(governor.end(JobId{0}, Outcome::kKilled)->action == Action::kRetry);
}

TEST_CASE_FIXTURE(Builds, "the brake comes sooner when the governor has had to wait for a core") {
  const auto free_at_first_hold = [this](Seconds between_ticks) {
    const ProcessId first = start(governor, "cc1plus", 100);
    start(governor, "cc1plus", 100);
    pass(2);
    const auto is_hold = [](const Governor::Event& event) { return event.decision.action == Action::kHold; };
    while (std::ranges::none_of(governor.take_news().events, is_hold)) {
      machine.time += between_ticks;
      machine[first].size += scaled(kGiB, between_ticks);
      governor.tick();
    }
    return machine.reading.levels[0].free();
  };
  SUBCASE("on time") { CHECK(free_at_first_hold(0.002) < 100 * kMiB); }
  SUBCASE("late") { CHECK(free_at_first_hold(0.05) > 150 * kMiB); }
}

TEST_CASE_FIXTURE(Builds, "a process that was small when the brake held it is reported as held before it is parked") {
  const ProcessId older = start(governor, "cc1plus", 500);
  const ProcessId younger = start(governor, "cc1plus", 1);
  pass();
  machine[older].size = 900 * kMiB;
  machine[younger].size = 100 * kMiB;
  pass();
  std::vector<Action> actions;
  for (const Governor::Event& event : governor.take_news().events) {
    if (event.decision.process == younger) actions.push_back(event.decision.action);
  }
  REQUIRE(actions.size() >= 2);
  CHECK((actions[0] == Action::kHold && actions[1] == Action::kPark));
}

TEST_CASE_FIXTURE(Builds, "held processes go on one at a time when little memory is left, and together when much is") {
  std::vector<ProcessId> compilers(6);
  // Their jobs are not plain compiles, so none is ended.
  for (ProcessId& compiler : compilers) compiler = start(governor, "python3", 20, JobClass::kCommand);
  pass();
  for (const ProcessId compiler : compilers) machine[compiler].refuses_parking = true;
  const auto held = [&] { return std::ranges::count_if(compilers, [&](ProcessId id) { return machine[id].is_held; }); };
  machine.foreign = 900 * kMiB;
  pass();
  REQUIRE(held() >= 5);

  std::ptrdiff_t expected = 1;
  SUBCASE("little") { machine.foreign = 790 * kMiB; }
  SUBCASE("much") {
    machine.foreign = 0;
    expected = held();
  }
  std::ptrdiff_t most_at_once = 0;
  for (int tick = 0; tick < 200; ++tick) {
    const std::ptrdiff_t before = held();
    pass(0.005);
    most_at_once = std::max(most_at_once, before - held());
  }
  CHECK((most_at_once == expected && held() == 0));
}

TEST_CASE("a hold that spans only the moment of a sample takes only its own time off the job's") {
  SimulatedMachine machine;
  TreeSampler sampler(machine, machine, {});
  const ProcessId compiler = machine.spawn({"cc1plus", {}, 100 * kMiB});
  sampler.start(JobId{0}, {compiler}, 0);
  sampler.sample({0});
  for (const Seconds second : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}) {
    sampler.hold({compiler}, second - 0.01);
    sampler.sample({second});
    sampler.release(compiler, second + 0.01);
  }
  sampler.sample({11});
  const JobMeasurement measurement = sampler.finish(JobId{0}, 11);
  CHECK(measurement.observation.curve.duration == doctest::Approx(10.8));
  CHECK(measurement.holds.size() == 10);
}

TEST_CASE("ending a job in sccache's daemon kills its compiler, and gives the client time to hear of that") {
  SimulatedMachine machine;
  TreeSampler sampler(machine, machine, {});
  const ProcessId client = machine.spawn({"sccache", {}, kMiB, {"sccache", "g++", "a.cpp"}});
  const ProcessId compiler = machine.spawn({"g++", machine.spawn({"sccache"}), 50 * kMiB, {"g++", "a.cpp"}});
  sampler.start(JobId{0}, {client, false, "a.cpp", "/build"}, 0);
  sampler.sample({1});
  sampler.end(JobId{0}, 1);
  CHECK((machine[compiler].is_ended && !machine[client].is_ended));
  sampler.sample({2});
  CHECK(machine[client].is_ended);
}

TEST_CASE("a job that is ended still names its driver when only its shell was left") {
  SimulatedMachine machine;
  TreeSampler sampler(machine, machine, {});
  const ProcessId shell = machine.spawn({"sh", {}, kMiB});
  const ProcessId driver = machine.spawn({"nvcc", shell, kMiB});
  sampler.start(JobId{0}, {shell}, 0);
  sampler.sample({1});
  sampler.end(JobId{0}, 1);
  machine.processes.erase(driver);
  sampler.sample({1.1});
  CHECK(std::ranges::count(sampler.finish(JobId{0}, 1.2).last_processes, driver) == 1);
}

TEST_CASE_FIXTURE(Builds,
                  "below a watched process, make, its steps and their compiles are each a job, and nothing else is") {
  governor.watch_below(first_build);
  machine.spawn({"python3", first_build, 50 * kMiB});
  const ProcessId shell = machine.spawn({"sh", machine.spawn({"make", first_build, kMiB}), kMiB});
  const ProcessId driver = machine.spawn({"g++", shell, kMiB});
  const ProcessId compiler = machine.spawn({"cc1plus", driver, 100 * kMiB});
  machine.spawn({"python3", shell, 20 * kMiB});
  pass();
  CHECK(governor.status().load.resident == 123 * kMiB);
  machine.processes.erase(driver);
  machine.processes.erase(compiler);
  pass();
  const Governor::News news = governor.take_news();
  REQUIRE(news.found_jobs.size() == 3);
  CHECK((news.found_jobs[2].is_compile && news.ended_jobs == std::vector{news.found_jobs[2].job}));
  CHECK(governor.finish(JobId{1}).observation.curve.peak() == 21 * kMiB);
  CHECK(governor.finish(JobId{2}).observation.curve.peak() == 101 * kMiB);
}

}  // namespace memninja
