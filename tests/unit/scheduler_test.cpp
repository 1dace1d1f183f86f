#include <map>
#include <random>

#include "memninja/sim/simulator.hpp"
#include "support.hpp"

namespace memninja {

namespace {

constexpr Bytes kLimit = 4 * kGiB;

SimJob job_with(Curve curve, int lanes = 1, JobClass job_class = JobClass::kCompiler) {
  return {.spec = {.job_class = job_class, .estimate = estimate_from({}, lanes, Basis::kCommand, {0, {64 * kMiB}})},
          .curve = std::move(curve),
          .lanes = lanes,
          .busy_cores = typical_busy_cores(lanes)};
}

/// Rises to `peak` in the first half of its time, then falls to a quarter of it.
Curve spike(Bytes peak, Seconds duration = 20) {
  Curve curve{duration};
  for (int i = 1; i <= 20; ++i) curve.steps.push_back(i <= 10 ? peak * i / 10 : peak / 4);
  return curve;
}

void give_history(SimJob& job, double memory_factor = 1, double time_factor = 1) {
  job.spec.estimate =
      estimate_from({{job.lanes, job.curve.scaled_by(memory_factor, time_factor)}}, job.lanes, Basis::kCommand, {});
}

/// A random graph of jobs that each fit alone, with history that is missing, right or wrong.
std::vector<SimJob> random_build(std::mt19937& random) {
  const auto below = [&](std::size_t bound) { return static_cast<int>(random() % bound); };
  std::vector<SimJob> jobs;
  for (int count = 2 + below(20); std::ssize(jobs) < count;) {
    const int lanes = below(3) == 0 ? 1 + below(6) : 1;
    const Bytes peak = (below(3) == 0 ? kLimit * (1 + below(85)) / 100 : kMiB * (1 + below(300))) * lanes;
    Curve curve{1.0 + below(60), std::vector<Bytes>(1 + below(8))};
    for (Bytes& step : curve.steps) step = peak * (1 + below(10)) / 10;
    SimJob job = job_with(curve, lanes, lanes == 1 && below(5) == 0 ? JobClass::kCommand : JobClass::kCompiler);
    job.spec.family = FamilyId::at(below(3));
    job.spec.pool = below(3) == 0 ? PoolId::at(below(2)) : PoolId{};
    if (const int history = below(5); history < 3) give_history(job, history == 0 ? 1.0 / 3 : 1, history == 1 ? 10 : 1);
    for (int need = below(3); need > 0 && !jobs.empty(); --need) job.needs.push_back(below(jobs.size()));
    jobs.push_back(job);
  }
  return jobs;
}

}  // namespace

TEST_CASE("random builds finish within their slots and pools, with no kernel kill and few restarts") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const std::vector<SimJob> jobs = random_build(random);
    SimMachine machine{.limit = kLimit, .slots = 1 + static_cast<int>(random() % 12), .pool_depths = {1, 2}};
    bool held_limits = true;
    machine.watch = [&](std::span<const JobUsage> running) {
      std::map<std::uint32_t, int> in_pool;
      for (const JobUsage& usage : running) ++in_pool[jobs[usage.job.value].spec.pool.value];
      held_limits = held_limits && std::ssize(running) <= machine.slots && in_pool[0] <= 1 && in_pool[1] <= 2;
    };
    Seconds one_at_a_time = 0;
    for (const SimJob& job : jobs) one_at_a_time += job.curve.duration * job.busy_cores;

    const SimResult result = simulate(jobs, machine);
    CHECK(result.finished);
    CHECK(held_limits);
    CHECK(result.kernel_kills == 0);
    CHECK(result.most_runs <= kMaxRuns);
    CHECK(result.time <= 1.6 * one_at_a_time);
  }
}

TEST_CASE("with plenty of memory nothing waits, pauses or is narrowed") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const std::vector<SimJob> jobs = random_build(random);
    SimMachine machine{.limit = 1024 * kGiB, .slots = 8, .pool_depths = {1, 2}};
    machine.observer = [&](Seconds, const Decision& decision) {
      CHECK((decision.action == Action::kStart && decision.threads == jobs[decision.job.value].lanes));
    };
    CHECK(simulate(jobs, machine).finished);
  }
}

TEST_CASE("a stream of small jobs does not starve a big one") {
  std::vector<SimJob> jobs;
  jobs.reserve(401);
  for (int i = 0; i < 400; ++i) jobs.push_back(job_with({10.0 + i % 7, {400 * kMiB}}));
  jobs.push_back(job_with({20, {3700 * kMiB}}));
  jobs.back().needs = {6};
  for (SimJob& job : jobs) give_history(job);
  Seconds big_started = 0;
  SimMachine machine{.limit = kLimit, .slots = 8};
  machine.observer = [&](Seconds now, const Decision& decision) {
    if (decision.action == Action::kStart && decision.job.value == 400) big_started = now;
  };
  const SimResult result = simulate(jobs, machine);
  CHECK(big_started < result.time / 8);
}

TEST_CASE("known spikes are staggered, which beats reserving their peaks") {
  std::vector<SimJob> jobs(12, job_with(spike(2 * kGiB)));
  for (SimJob& job : jobs) give_history(job);
  const SimResult result = simulate(jobs, {.limit = kLimit, .slots = 12});
  CHECK(result.restarts == 0);
  CHECK(result.time < 12 * 20 / 2);
}

TEST_CASE("the room from an eviction does not set all paused jobs going at once") {
  SimMachine machine{.limit = kLimit, .slots = 32};
  std::vector<Bytes> room_at_resume;
  machine.observer = [&](Seconds, const Decision& decision) {
    if (decision.action == Action::kResume) room_at_resume.push_back(decision.available);
  };
  Curve steady{200};
  for (int i = 1; i <= 200; ++i) steady.steps.push_back(kMiB * i);
  CHECK(simulate(std::vector<SimJob>(32, job_with(steady)), machine).finished);
  REQUIRE_FALSE(room_at_resume.empty());
  CHECK(std::ranges::count(room_at_resume, room_at_resume.front()) < 16);
}

TEST_CASE("a job that is too big at full width finishes with fewer threads") {
  const SimResult result = simulate({job_with(spike(12 * kGiB), 4)}, {.limit = kLimit});
  CHECK(result.finished);
  CHECK(result.kernel_kills == 0);
  CHECK(result.observations[0].back().threads == 1);
}

TEST_CASE("a job that can never fit is given up") {
  const SimResult result =
      simulate({job_with(spike(40 * kGiB), 8), job_with(spike(kGiB))}, {.limit = kLimit, .slots = 2});
  CHECK_FALSE(result.finished);
  CHECK(result.most_runs <= kMaxRuns);
}

TEST_CASE("a console job is never held up, and compilers yield before other commands") {
  std::vector<SimJob> jobs = {job_with(spike(1500 * kMiB)), job_with(spike(1500 * kMiB)),
                              job_with(spike(1500 * kMiB), 1, JobClass::kCommand),
                              job_with(spike(1500 * kMiB), 1, JobClass::kConsole)};
  SimMachine machine{.limit = kLimit, .slots = 4};
  std::vector<std::uint32_t> yielded;
  machine.observer = [&](Seconds, const Decision& decision) {
    if (decision.action == Action::kPause || decision.action == Action::kEvict) yielded.push_back(decision.job.value);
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
