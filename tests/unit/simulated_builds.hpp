// Governors on a simulated machine with 1 GiB.

#pragma once

#include <list>

#include "memninja/sim/machine.hpp"
#include "support.hpp"

namespace memninja {

inline void add_ready_job(Governor& governor, JobSpec spec) {
  const JobId job = governor.add(std::move(spec));
  governor.with_jobs([&](JobTable& jobs) { jobs.make_ready(job); });
}

/// Parking and restoring take no time here.
struct Builds {
  explicit Builds(SimulatedMachine given = {}) : machine(std::move(given)) {}

  SimulatedMachine machine;
  std::list<Governor> governors;
  ProcessId first_build = machine.spawn({"memninja"});
  Governor& governor = add_build(first_build);

  Governor& add_build(ProcessId self, const std::optional<MemoryCap>& cap = {}) {
    return governors.emplace_back(machine.platform(self), Controller::Machine{8, 8}, cap);
  }

  /// Starts a job whose one process has that name and size.
  ProcessId start(Governor& build, const std::string& program, Bytes mib, JobClass job_class = JobClass::kCompiler) {
    add_ready_job(build, {.job_class = job_class, .is_plain = job_class == JobClass::kCompiler});
    const std::vector<Decision> starts = build.start_jobs(1);
    REQUIRE(starts.size() == 1);
    const ProcessId process = machine.spawn({program});
    build.started(starts[0], {process, job_class == JobClass::kConsole});
    pass(0.05);
    machine[process].size = mib * kMiB;
    return process;
  }

  /// The processes that run are busy, unless they `wait`.
  void pass(Seconds time = 0.2, bool wait = false) {
    for (const Seconds end = machine.time + time; machine.time < end; machine.time += 0.01) {
      for (auto& [id, process] : machine.processes) process.cpu_time += process.is_held || wait ? 0 : 0.01;
      for (Governor& each : governors) each.tick();
    }
  }

  void finish(JobId job, ProcessId process) {
    machine.processes.erase(process);
    governor.finish(job);
    governor.end(job, Outcome::kSucceeded);
    pass();
  }

  /// Two compilers, of which the older then grows until they do not fit together.
  std::pair<ProcessId, ProcessId> outgrow(Governor& second_build) {
    const ProcessId older = start(governor, "cc1plus", 300);
    const ProcessId younger = start(second_build, "cc1plus", 400);
    pass();
    machine[older].size = 620 * kMiB;
    return {older, younger};
  }
};

}  // namespace memninja
