// Whole builds on the simulated machine. Where a rule prevents a fault, the test also shows the fault without it.

#include "simulated_jobs.hpp"

namespace memninja {

namespace {

SimMachine without(MemoryRule rule, SimMachine machine) {
  machine.policy.without = rule;
  return machine;
}

SimMachine::Delays late_by(Seconds lateness, int busy_threads = 0) {
  return {.lateness = [=] { return lateness; }, .busy_threads = busy_threads};
}

int count_decisions(Action action, const std::vector<SimJob>& jobs, SimMachine machine) {
  int count = 0;
  machine.observer = [&](Seconds, const Decision& decision) { count += decision.action == action ? 1 : 0; };
  CHECK(simulate(jobs, machine).finished);
  return count;
}

bool is_clean(const SimResult& result) { return result.finished && result.kernel_kills == 0 && result.restarts == 0; }

}  // namespace

TEST_CASE("a stream of small jobs does not starve a big one") {
  std::vector<SimJob> jobs;
  jobs.reserve(401);
  for (int i = 0; i < 400; ++i) jobs.push_back(job_with({10.0 + i % 7, {400 * kMiB}}));
  jobs.push_back(job_with({20, {3700 * kMiB}}));
  jobs.back().needs = {6};
  std::ranges::for_each(jobs, give_profile);
  Seconds big_last_seen = 0;
  SimMachine machine{.limit = kLimit, .slots = 8};
  machine.observer = [&](Seconds now, const Decision& decision) {
    if (decision.job.value == 400) big_last_seen = now;
  };
  const SimResult result = simulate(jobs, machine);
  CHECK(big_last_seen < result.time / 8);
}

TEST_CASE("known spikes are staggered, which beats reserving their peaks") {
  std::vector<SimJob> jobs(12, job_with(spike(2 * kGiB)));
  std::ranges::for_each(jobs, give_profile);
  const SimResult result = simulate(jobs, {.limit = kLimit, .slots = 12});
  CHECK(result.restarts == 0);
  CHECK(result.time < 12 * 20 / 2);
}

TEST_CASE("a job that is too big at full width finishes, with or without parking") {
  for (const bool can_park : {true, false}) {
    const SimResult result = simulate({job_with(spike(3 * kGiB), 4)}, {.limit = kLimit, .can_park = can_park});
    CHECK(result.finished);
    CHECK(result.kernel_kills == 0);
    CHECK(result.restarts == (can_park ? 0 : 1));
  }
}

TEST_CASE("a job that can never fit is given up") {
  const SimResult result =
      simulate({job_with(spike(20 * kGiB), 8), job_with(spike(kGiB))}, {.limit = kLimit, .slots = 2});
  CHECK_FALSE(result.finished);
  CHECK(result.most_runs <= Policy().most_runs);
}

TEST_CASE("a console job is never held up, and compilers yield before other commands") {
  std::vector<SimJob> jobs = {job_with(spike(1500 * kMiB)), job_with(spike(1500 * kMiB)),
                              job_with(spike(1500 * kMiB), 1, JobClass::kCommand),
                              job_with(spike(1500 * kMiB), 1, JobClass::kConsole)};
  SimMachine machine{.limit = kLimit, .slots = 4};
  std::vector<std::uint32_t> yielded;
  machine.observer = [&](Seconds, const Decision& decision) {
    if (decision.action == Action::kHold) yielded.push_back(decision.job.value);
  };
  CHECK(simulate(jobs, machine).finished);
  REQUIRE_FALSE(yielded.empty());
  CHECK(yielded.front() < 2);
  CHECK(std::ranges::count(yielded, 3) == 0);
}

TEST_CASE("memory that another program takes and gives back costs only time") {
  SimMachine machine{.limit = kLimit, .slots = 4};
  machine.foreign = [](Seconds now) { return now < 60 ? scaled(kLimit / 2, std::clamp(now - 20, 0.0, 10.0) / 10) : 0; };
  const SimResult result = simulate(std::vector<SimJob>(6, job_with(spike(3 * kGiB))), machine);
  CHECK(result.finished);
  CHECK(result.kernel_kills == 0);
}

TEST_CASE("processes that feed each other through a pipe run and yield together") {
  SimJob piped = job_with(ramp(3 * kGiB, 10), 2);
  piped.stages[1] = {.program = "as", .curve = ramp(900 * kMiB, 10)};
  piped.is_piped = true;
  const SimMachine machine{.limit = kLimit, .slots = 3, .cores = 2};
  const SimResult result = simulate({piped, piped, piped}, machine, 1000);
  CHECK((is_clean(result) && result.time < 45));
  CHECK_FALSE(simulate({piped, piped, piped}, without(MemoryRule::kPipes, machine), 1000).finished);
}

TEST_CASE("a make that starts jobs without limit is slowed down") {
  const std::vector jobs(400, job_with({0.3, {21 * kMiB, 21 * kMiB, 21 * kMiB}}));
  const SimMachine machine{
      .limit = 100 * kMiB, .slots = 400, .cores = 2, .delays = late_by(0.001), .time_for_make = 0.0005};
  CHECK(is_clean(simulate(jobs, machine, 200)));
  CHECK_FALSE(is_clean(simulate(jobs, without(MemoryRule::kHoldBuildTools, machine), 200)));
}

TEST_CASE("compilers wait for a slow disk") {
  const std::vector jobs(4, job_with(ramp(3 * kGiB, 4)));
  const SimMachine machine{.limit = kLimit, .slots = 4, .cores = 4, .disk_speed = 2e7, .delays = late_by(0.001)};
  CHECK(is_clean(simulate(jobs, machine)));
  CHECK(simulate(jobs, without(MemoryRule::kBrake, machine)).kernel_kills > 0);
}

TEST_CASE("far beyond the stated bounds on growth and lateness, braking early still prevents most kills") {
  const std::vector jobs(8, job_with(ramp(300 * kMiB, 0.4)));
  int with_rule = 0;
  int without_rule = 0;
  for (int milliseconds = 20; milliseconds <= 80; milliseconds += 5) {
    const SimMachine machine{.limit = 500 * kMiB, .slots = 8, .cores = 4, .delays = late_by(milliseconds / 1e3, 4)};
    with_rule += simulate(jobs, machine).kernel_kills;
    without_rule += simulate(jobs, without(MemoryRule::kEarlyBrake, machine)).kernel_kills;
  }
  CHECK(with_rule < without_rule / 2);
}

TEST_CASE("a compiler that fits alone is never paged, however fast all of them grow") {
  const std::vector jobs(8, job_with(ramp(150 * kMiB, 0.3)));
  CHECK(count_decisions(Action::kPage, jobs, {.limit = 500 * kMiB, .slots = 8, .cores = 8, .delays = late_by(0.02)}) ==
        0);
}

TEST_CASE("temporary files in memory do not pile up") {
  SimJob job = job_with({2, {500 * kMiB}}, 5);
  job.threads = 1;
  job.temporary_files = 300 * kMiB;
  const SimMachine machine{.limit = kLimit, .slots = 6};
  CHECK(is_clean(simulate(std::vector(12, job), machine)));
  CHECK_FALSE(is_clean(simulate(std::vector(12, job), without(MemoryRule::kFileLimit, machine))));
}

TEST_CASE("a held process gets a turn when the others wait for its lock") {
  std::vector jobs = {job_with(ramp(3 * kGiB, 10)), job_with(ramp(3 * kGiB, 8))};
  for (SimJob& job : jobs) job.takes_lock = true;
  const SimResult result = simulate(jobs, {.limit = kLimit, .slots = 2}, 100);
  CHECK((is_clean(result) && result.longest_standstill > 1));
}

TEST_CASE("when memory is short, no more compilers grow than the cores can run") {
  const std::vector jobs(16, job_with(ramp(1500 * kMiB, 5)));
  const SimMachine machine{.limit = kLimit, .slots = 8, .cores = 2};
  const SimResult result = simulate(jobs, machine);
  CHECK(result.time < 1.05 * 16 * 5 / 2);
  CHECK(result.written < simulate(jobs, without(MemoryRule::kCoreLimit, machine)).written / 2);
}

TEST_CASE("when memory is short, jobs that are wide inside run no more compilers than there are slots") {
  const std::vector jobs(4, job_with(ramp(1500 * kMiB, 5), 4));
  SimMachine machine{.limit = 8 * kGiB, .slots = 4, .cores = 4};
  // As with compilers that mostly wait, the use of the cores says nothing here.
  machine.sleeps = true;
  CHECK(simulate(jobs, machine).written < simulate(jobs, without(MemoryRule::kSlotLimit, machine)).written);
}

TEST_CASE("a job is widened, and its extra processes run only on idle slots") {
  SimJob wide = job_with({10, std::vector(20, 100 * kMiB)}, 4);
  wide.threads = 1;
  wide.spec.spare_width = 4;
  CHECK(simulate({wide}, {.limit = kLimit, .slots = 4}).time == doctest::Approx(10).epsilon(0.01));
  CHECK(simulate({wide, wide}, {.limit = kLimit, .slots = 4}).time == doctest::Approx(20).epsilon(0.01));
}

TEST_CASE("a job that the build would wait for is widened although the queue is long") {
  std::vector jobs(40, job_with(ramp(100 * kMiB, 5)));
  SimJob& longest = jobs.emplace_back(job_with({30, std::vector(20, 100 * kMiB)}, 6));
  longest.threads = 1;
  longest.spec.spare_width = 6;
  const SimMachine machine{.limit = 100 * kGiB, .slots = 8, .cores = 8};
  const Seconds first_build = simulate(jobs, machine).time;
  std::ranges::for_each(jobs, give_profile);
  CHECK(simulate(jobs, machine).time < std::min(first_build, 1.1 * (40 * 5 + 6 * 30) / 8));
}

TEST_CASE("a process whose profile shows that it will not fit is held before it has to be parked") {
  std::vector jobs(2, job_with(ramp(3 * kGiB, 4)));
  std::ranges::for_each(jobs, give_profile);
  const SimMachine machine{.limit = kLimit, .slots = 2};
  CHECK(simulate(jobs, machine).written < simulate(jobs, without(MemoryRule::kLookahead, machine)).written / 2);
}

TEST_CASE("without parking, compiles are expected to peak as their siblings did") {
  const std::vector jobs(3, job_with(ramp(1500 * kMiB, 10), 6));
  const SimMachine machine{.limit = kLimit, .slots = 1, .can_park = false};
  CHECK(simulate(jobs, machine).restarts < simulate(jobs, without(MemoryRule::kGuessPeak, machine)).restarts);
}

TEST_CASE("a held process is not let go only to be held again") {
  Curve wavering{20};
  for (int step = 0; step < 40; ++step) wavering.steps.push_back((step % 2 == 0 ? 2820 : 2780) * kMiB);
  const std::vector jobs = {job_with(wavering), job_with({20, std::vector(40, 1000 * kMiB)})};
  const SimMachine machine{.limit = kLimit, .slots = 2};
  CHECK(count_decisions(Action::kHold, jobs, machine) <
        count_decisions(Action::kHold, jobs, without(MemoryRule::kResumeMargin, machine)));
}

}  // namespace memninja
