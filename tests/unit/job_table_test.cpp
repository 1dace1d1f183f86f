// When jobs start, and whether they run again.

#include "memninja/sched/job_table.hpp"

#include "memninja/status/job_end.hpp"
#include "support.hpp"

namespace memninja {

namespace {

constexpr MemoryView kOneGiB{.budget = 900 * kMiB, .brake = 950 * kMiB, .ceiling = kGiB, .fatal = kGiB, .limit = kGiB};
constexpr Load kIdle{};

JobSpec measured(JobClass job_class, Seconds duration, std::uint32_t order) {
  return {.job_class = job_class,
          .estimate = {Basis::kMeasured, {duration, {kMiB}}},
          .is_plain = job_class == JobClass::kCompiler,
          .order = order};
}

std::vector<std::uint32_t> started(JobTable& jobs, int allowed) {
  std::vector<std::uint32_t> ids;
  for (const Decision& decision : jobs.start_jobs(0, allowed)) {
    if (decision.action == Action::kStart) ids.push_back(decision.job.value);
  }
  return ids;
}

using Numbers = std::vector<std::uint32_t>;

}  // namespace

TEST_CASE("long jobs go first, but not before a quick command that ninja would start earlier has ended") {
  JobTable jobs(2, {}, {}, kOneGiB, kIdle);
  jobs.make_ready(jobs.add(measured(JobClass::kCommand, 0.01, 0)));
  for (const std::uint32_t order : {1, 2, 3})
    jobs.make_ready(jobs.add(measured(JobClass::kCompiler, 10 * order, order)));
  CHECK(started(jobs, 2) == Numbers{0, 1});
  jobs.end(0, JobId{0}, Outcome::kSucceeded);
  CHECK(started(jobs, 2) == Numbers{3});
}

TEST_CASE("a command waits until its whole peak fits, and a compile does not") {
  for (const JobClass job_class : {JobClass::kCommand, JobClass::kCompiler}) {
    JobTable jobs(2, {}, {}, kOneGiB, kIdle);
    for (int i = 0; i < 2; ++i)
      jobs.make_ready(jobs.add({.job_class = job_class, .estimate = {Basis::kMeasured, {5, {600 * kMiB}}}}));
    CHECK(started(jobs, 2).size() == (job_class == JobClass::kCommand ? 1 : 2));
  }
}

TEST_CASE("a killed job runs alone, and at most four times") {
  JobTable jobs(2, {}, {}, kOneGiB, kIdle);
  for (const std::uint32_t order : {0, 1, 2}) jobs.make_ready(jobs.add(measured(JobClass::kCompiler, 0, order)));
  started(jobs, 2);
  CHECK(jobs.end(0, JobId{1}, Outcome::kKilled)->reason == Reason::kAlone);
  CHECK(started(jobs, 2).empty());
  jobs.end(0, JobId{0}, Outcome::kSucceeded);
  for (const Action verdict : {Action::kRetry, Action::kRetry, Action::kGiveUp}) {
    CHECK(started(jobs, 2) == Numbers{1});
    CHECK(jobs.end(0, JobId{1}, Outcome::kKilled)->action == verdict);
  }
}

TEST_CASE("a command that is no plain compile or link runs again only if nothing after its compiler can have run") {
  const auto repeats = [](std::string_view line, bool wrote_output) {
    const CommandInfo command = read_command(line);
    const JobSpec spec{.job_class = command.is_compiler() ? JobClass::kCompiler : JobClass::kCommand,
                       .is_plain = command.is_plain()};
    return may_repeat(spec, command, "a.o", wrote_output);
  };
  CHECK(repeats("g++ -c a.cpp -o a.o", true));
  CHECK(repeats("g++ -c a.cpp -o a.o && ./upload a.o", false));
  CHECK_FALSE(repeats("g++ -c a.cpp -o a.o && ./upload a.o", true));
  CHECK_FALSE(repeats("g++ -c a.cpp -o b.o && ./upload b.o", false));
  CHECK_FALSE(repeats("./count >> log && g++ -c a.cpp -o a.o", false));
  CHECK_FALSE(repeats("python3 generate.py a.o", false));
}

TEST_CASE("a run that was ended has not succeeded, whatever its status") {
  const ProfiledCommand profiled{read_command("g++ -c a.cpp -o a.o")};
  const JobMeasurement ended{.was_ended = true};
  CHECK(EndedRun{{0}, profiled, ended}.outcome() == Outcome::kEnded);
  CHECK(EndedRun{{0}, profiled, {}, FailureCause::kNoProcess, true}.outcome() == Outcome::kNotStarted);
  CHECK(EndedRun{{0}, profiled, {}, FailureCause::kNoProcess, false}.outcome() == Outcome::kFailed);
}

}  // namespace memninja
