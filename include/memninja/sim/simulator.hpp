#pragma once

#include <functional>
#include <vector>

#include "memninja/sched/events.hpp"

namespace memninja {

/// A job as it really behaves, and what the scheduler is told of it beforehand.
struct SimJob {
  JobSpec spec{};
  /// Its memory with all of its `lanes` threads. Fewer threads hold their share of it.
  Curve curve{};
  int lanes = 1;
  /// With fewer threads than this it takes longer in proportion.
  double busy_cores = 1;
  /// Jobs that must finish first. They come earlier in the list.
  std::vector<std::size_t> needs{};
  /// It only joins other jobs, and takes neither time nor a slot.
  bool phony = false;
};

struct SimMachine {
  Bytes limit = kUnlimited;
  int slots = 1;
  std::vector<int> pool_depths{};
  /// Memory that other programs hold at a given time.
  std::function<Bytes(Seconds)> foreign = [](Seconds) { return Bytes{0}; };
  /// Sees every decision, with the index of its job.
  std::function<void(Seconds, const Decision&)> observer = [](Seconds, const Decision&) {};
  /// Sees the jobs that hold a slot, at every step.
  std::function<void(std::span<const JobUsage>)> watch = [](std::span<const JobUsage>) {};
};

struct SimResult {
  bool finished = false;
  Seconds time = 0;
  int kernel_kills = 0;
  int restarts = 0;
  int most_runs = 0;
  /// The running time of all runs, and of those that were thrown away.
  Seconds work = 0;
  Seconds wasted = 0;
  Bytes peak = 0;
  /// For each job, the runs that a store would remember.
  std::vector<std::vector<Observation>> observations{};
};

/// Runs the real scheduler on a virtual clock. Cores are not modelled: a job's speed does not depend on the others.
SimResult simulate(const std::vector<SimJob>& jobs, const SimMachine& machine);

}  // namespace memninja
