// Properties of the scheduler over whole builds, on a virtual clock.

#include "memninja/sim/simulator.hpp"

#include <map>
#include <random>
#include <set>

#include "support.hpp"

namespace memninja {

namespace {

constexpr Bytes kLimit = 4 * kGiB;

SimJob job_with(const Curve& curve, int threads = 1, JobClass job_class = JobClass::kCompiler) {
  return {.spec = {.job_class = job_class,
                   .estimate = {.curve = {0, {64 * kMiB}}},
                   .is_plain = job_class == JobClass::kCompiler},
          .stages = std::vector<Stage>(threads, {.program = "cicc", .curve = curve})};
}

/// Rises to `peak` in the first half of its time, then falls to a quarter of it.
Curve spike(Bytes peak, Seconds duration = 20) {
  Curve curve{duration};
  for (int i = 1; i <= 20; ++i) curve.steps.push_back(i <= 10 ? peak * i / 10 : peak / 4);
  return curve;
}

void give_wrong_profile(SimJob& job, double memory_factor, double time_factor) {
  give_profile(job);
  job.spec.estimate.curve = job.spec.estimate.curve.scaled_by(memory_factor, time_factor);
  for (Stage& stage : job.spec.estimate.stages) stage.curve = stage.curve.scaled_by(memory_factor, time_factor);
}

/// A random graph of jobs whose processes each fit alone, with profiles that are missing, right or wrong.
std::vector<SimJob> random_build(std::mt19937& random, bool with_commands) {
  const auto below = [&](std::size_t bound) { return static_cast<int>(random() % bound); };
  std::vector<SimJob> jobs;
  for (int count = 2 + below(20); std::ssize(jobs) < count;) {
    const int threads = below(3) == 0 ? 1 + below(6) : 1;
    const Bytes peak = below(3) == 0 ? kLimit * (1 + below(85)) / 100 : kMiB * (1 + below(300));
    Curve curve{1.0 + below(60), std::vector<Bytes>(1 + below(8))};
    for (Bytes& step : curve.steps) step = peak * (1 + below(10)) / 10;
    SimJob job = job_with(curve, threads,
                          with_commands && threads == 1 && below(5) == 0 ? JobClass::kCommand : JobClass::kCompiler);
    job.spec.family = FamilyId::at(below(3));
    job.spec.pool = below(3) == 0 ? PoolId::at(below(2)) : PoolId{};
    if (const int history = below(5); history < 3)
      give_wrong_profile(job, history == 0 ? 1.0 / 3 : 1, history == 1 ? 10 : 1);
    for (int need = below(3); need > 0 && !jobs.empty(); --need) job.needs.push_back(below(jobs.size()));
    jobs.push_back(job);
  }
  return jobs;
}

}  // namespace

TEST_CASE(
    "random builds finish within their slots and pools with no kernel kill, and with no restart if they can park") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const bool can_park = seed % 3 != 0;
    const std::vector<SimJob> jobs = random_build(random, can_park);
    SimMachine machine{
        .limit = kLimit, .slots = 1 + static_cast<int>(random() % 12), .pool_depths = {1, 2}, .can_park = can_park};
    bool held_limits = true;
    machine.watch = [&](std::span<const ProcessUsage> processes) {
      std::set<JobId> running;
      std::map<std::uint32_t, int> in_pool;
      for (const ProcessUsage& usage : processes)
        in_pool[jobs[usage.job.value].spec.pool.value] += running.insert(usage.job).second ? 1 : 0;
      held_limits = held_limits && std::ssize(running) <= machine.slots && in_pool[0] <= 1 && in_pool[1] <= 2;
    };
    Seconds one_at_a_time = 0;
    for (const SimJob& job : jobs)
      one_at_a_time += job.stages[0].curve.duration * static_cast<double>(job.stages.size());

    const SimResult result = simulate(jobs, machine);
    CHECK(result.finished);
    CHECK(held_limits);
    CHECK(result.kernel_kills == 0);
    CHECK(result.most_runs <= (can_park ? 1 : Policy().most_runs));
    CHECK(result.time <= 1.6 * one_at_a_time);
  }
}

TEST_CASE("with plenty of memory nothing waits or is held") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    SimMachine machine{.limit = 1024 * kGiB, .slots = 8, .pool_depths = {1, 2}};
    machine.observer = [&](Seconds, const Decision& decision) { CHECK(decision.action == Action::kStart); };
    CHECK(simulate(random_build(random, true), machine).finished);
  }
}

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
      simulate({job_with(spike(5 * kGiB), 8), job_with(spike(kGiB))}, {.limit = kLimit, .slots = 2});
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

}  // namespace memninja
