// Seeded random builds on the simulated machine, within the bounds that docs/scheduler.md states.
// `FIRST_SEED` and `SEEDS` choose others, and a seed always gives the same build.

#include <random>

#include "memninja/base/environment.hpp"
#include "simulated_jobs.hpp"

namespace memninja {

namespace {

constexpr Seconds kLatest = 0.008;
/// All processes together grow by at most this share of the limit in a second.
constexpr double kFastestGrowth = 2;

class RandomBuild {
 public:
  explicit RandomBuild(unsigned seed) : random_(seed) {
    machine = {.limit = (128 * kMiB) << below(8),
               .slots = 1 + below(12),
               .cores = 1 << below(4),
               .pool_depths = {1, 2},
               .can_park = !one_in(5),
               .disk_speed = 0};
    machine.disk_speed = static_cast<double>(machine.limit) / std::array{0.5, 2.0, 10.0}[below(3)];
    machine.delays = {.lateness = [this] { return one_in(20) ? kLatest * below(101) / 100 : 0.0001; },
                      .busy_threads = below(3) * machine.cores};
    if (machine.can_park && one_in(4)) machine.time_for_make = 0.001;
    if (machine.time_for_make > 0 && one_in(2)) machine.slots = 100;
    const bool may_end_jobs = machine.time_for_make == 0;
    if (may_end_jobs && one_in(8)) machine.disk_size = machine.limit / (1 + below(4));
    const int builds = machine.can_park && one_in(4) ? 2 : 1;
    for (int count = 2 + below(8); std::ssize(jobs) < count;) add_job(below(builds), may_end_jobs);
  }

  SimMachine machine;
  std::vector<SimJob> jobs;
  Seconds one_at_a_time = 0;

 private:
  int below(std::size_t bound) { return static_cast<int>(random_() % bound); }
  bool one_in(int count) { return below(count) == 0; }

  void add_job(std::size_t build, bool may_end_jobs) {
    const bool always_parks = machine.can_park && machine.disk_size == kUnlimited;
    const int threads = one_in(3) ? 2 + below(3) : 1;
    const bool is_piped = threads > 1 && one_in(2);
    const bool is_command = always_parks && threads == 1 && one_in(5);
    const bool refuses_parking = may_end_jobs && !is_command && one_in(10);
    const Bytes largest =
        machine.limit * (always_parks && !refuses_parking && !is_command && one_in(10) ? 150 : 70) / 100;
    const Bytes peak = largest / (is_piped ? threads : 1) * (one_in(2) ? 1 + below(100) : 1 + below(10)) / 100;
    Curve curve{0, std::vector<Bytes>(1 + below(6))};
    for (Bytes& step : curve.steps) step = peak * (1 + below(10)) / 10;
    // A step rises over half of its time, and each core may run such a process.
    const double quickest =
        2 * ratio(peak, machine.limit) * machine.cores / kFastestGrowth * static_cast<double>(curve.steps.size());
    curve.duration = std::max(quickest, 0.05 * (1 + below(40)));

    SimJob job = job_with(curve, threads, is_command ? JobClass::kCommand : JobClass::kCompiler);
    job.spec.family = FamilyId::at(below(3));
    job.spec.pool = one_in(3) && machine.time_for_make == 0 ? PoolId::at(below(2)) : PoolId{};
    job.spec.spare_width = is_piped || one_in(2) ? 1 : threads;
    job.threads = job.spec.spare_width > 1 ? 1 : job.threads;
    job.build = build;
    job.is_piped = is_piped;
    job.takes_lock = always_parks && threads == 1 && !refuses_parking && peak < machine.limit / 2 && one_in(6);
    job.refuses_parking = refuses_parking;
    if (const int history = below(5); history < 3) {
      give_profile(job);
      const auto distort = [&](Curve& known) {
        known = known.scaled_by(history == 0 ? 1.0 / 3 : 1, history == 1 ? 10 : 1);
      };
      distort(job.spec.estimate.curve);
      for (Stage& stage : job.spec.estimate.stages) distort(stage.curve);
    }
    for (int need = below(3); need > 0 && !jobs.empty(); --need) job.needs.push_back(below(jobs.size()));
    one_at_a_time += curve.duration * threads;
    jobs.push_back(std::move(job));
  }

  std::mt19937 random_;
};

}  // namespace

TEST_CASE("random builds finish with no kill and no standstill") {
  const auto first = static_cast<unsigned>(std::stoi(environment("FIRST_SEED").value_or("0")));
  const auto count = static_cast<unsigned>(std::stoi(environment("SEEDS").value_or("300")));
  for (unsigned seed = first; seed < first + count; ++seed) {
    CAPTURE(seed);
    RandomBuild build(seed);
    const SimResult result = simulate(build.jobs, build.machine, 60 + 20 * build.one_at_a_time);
    CHECK(result.finished);
    CHECK(result.kernel_kills == 0);
    CHECK(result.longest_standstill < 30);
    CHECK(result.most_runs <= Policy().most_runs);
  }
}

TEST_CASE("random builds are the same when they are played again") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    RandomBuild one(seed);
    RandomBuild other(seed);
    CHECK(simulate(one.jobs, one.machine).time == simulate(other.jobs, other.machine).time);
  }
}

TEST_CASE("random builds with plenty of memory wait only for slots") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    RandomBuild build(seed);
    build.machine.limit = 100 * build.machine.limit + 100 * kGiB;
    build.machine.observer = [&](Seconds, const Decision& decision) {
      CHECK((decision.action == Action::kStart || decision.action == Action::kRelease ||
             decision.reason == Reason::kNoSlot));
    };
    CHECK(simulate(build.jobs, build.machine).finished);
  }
}

}  // namespace memninja
