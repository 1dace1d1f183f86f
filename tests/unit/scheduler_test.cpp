// The scheduler, driven directly.

#include "memninja/sched/scheduler.hpp"

#include "support.hpp"

namespace memninja {

namespace {

constexpr MemoryView kOneGiB{.budget = 900 * kMiB, .brake = 950 * kMiB, .ceiling = kGiB, .fatal = kGiB, .limit = kGiB};

JobSpec measured(JobClass job_class, Seconds duration, std::uint32_t order) {
  return {.job_class = job_class,
          .estimate = {Basis::kMeasured, {duration, {kMiB}}},
          .is_plain = job_class == JobClass::kCompiler,
          .order = order};
}

std::vector<std::uint32_t> started(Scheduler& scheduler, int allowed) {
  std::vector<std::uint32_t> jobs;
  for (const Decision& decision : scheduler.start_jobs(0, allowed)) {
    if (decision.action == Action::kStart) jobs.push_back(decision.job.value);
  }
  return jobs;
}

std::vector<std::uint32_t> processes_to(Action action, const std::vector<Decision>& decisions) {
  std::vector<std::uint32_t> processes;
  for (const Decision& decision : decisions) {
    if (decision.action == action) processes.push_back(decision.process.value);
  }
  return processes;
}

using Numbers = std::vector<std::uint32_t>;

}  // namespace

TEST_CASE("long jobs go first, but not before a quick command that ninja would start earlier has ended") {
  Scheduler scheduler({2});
  scheduler.make_ready(scheduler.add(measured(JobClass::kCommand, 0.01, 0)));
  for (const std::uint32_t order : {1, 2, 3})
    scheduler.make_ready(scheduler.add(measured(JobClass::kCompiler, 10 * order, order)));
  CHECK(started(scheduler, 2) == Numbers{0, 1});
  scheduler.end(JobId{0}, Outcome::kSucceeded);
  CHECK(started(scheduler, 2) == Numbers{3});
}

TEST_CASE("a command waits until its whole peak fits, and a compile does not") {
  for (const JobClass job_class : {JobClass::kCommand, JobClass::kCompiler}) {
    Scheduler scheduler({2});
    scheduler.poll(0, kOneGiB, {});
    for (int i = 0; i < 2; ++i)
      scheduler.make_ready(scheduler.add({.job_class = job_class, .estimate = {Basis::kMeasured, {5, {600 * kMiB}}}}));
    CHECK(started(scheduler, 2).size() == (job_class == JobClass::kCommand ? 1 : 2));
  }
}

TEST_CASE("a widened job's extra processes run only on idle slots") {
  Scheduler scheduler({3});
  scheduler.make_ready(scheduler.add({.job_class = JobClass::kCompiler, .spare_width = 4}));
  CHECK(scheduler.start_jobs(0, 3).at(0).width == 3);
  std::vector<ProcessUsage> processes;
  for (const std::uint32_t id : {0, 1, 2}) processes.push_back({{id}, {0}, Role::kCompiler, "cicc", 50 * kMiB});
  CHECK(scheduler.poll(0, kOneGiB, processes).empty());
  scheduler.set_usable_slots(2);
  CHECK(processes_to(Action::kHold, scheduler.poll(0.1, kOneGiB, processes)) == Numbers{2});
  processes.erase(processes.begin());
  CHECK(processes_to(Action::kRelease, scheduler.poll(0.2, kOneGiB, processes)) == Numbers{2});
}

TEST_CASE("a held process gets a turn when the others make no progress") {
  Scheduler scheduler({2});
  for (const std::uint32_t order : {0, 1}) scheduler.make_ready(scheduler.add(measured(JobClass::kCompiler, 0, order)));
  started(scheduler, 2);
  const std::vector<ProcessUsage> processes = {{{0}, {0}, Role::kCompiler, "cc1", 460 * kMiB},
                                               {{1}, {1}, Role::kCompiler, "cc1", 460 * kMiB}};
  CHECK(processes_to(Action::kHold, scheduler.poll(0, kOneGiB, processes)) == Numbers{1});
  CHECK(scheduler.poll(1.5, kOneGiB, processes).empty());
  CHECK(processes_to(Action::kHold, scheduler.poll(2.4, kOneGiB, processes)) == Numbers{0});
  CHECK(processes_to(Action::kRelease, scheduler.poll(2.5, kOneGiB, processes)) == Numbers{1});
}

TEST_CASE("a killed job runs alone, and at most four times") {
  Scheduler scheduler({2});
  for (const std::uint32_t order : {0, 1, 2})
    scheduler.make_ready(scheduler.add(measured(JobClass::kCompiler, 0, order)));
  started(scheduler, 2);
  CHECK(scheduler.end(JobId{1}, Outcome::kKilled)->reason == Reason::kAlone);
  CHECK(started(scheduler, 2).empty());
  scheduler.end(JobId{0}, Outcome::kSucceeded);
  for (const Action verdict : {Action::kRetry, Action::kRetry, Action::kGiveUp}) {
    CHECK(started(scheduler, 2) == Numbers{1});
    CHECK(scheduler.end(JobId{1}, Outcome::kKilled)->action == verdict);
  }
}

}  // namespace memninja
