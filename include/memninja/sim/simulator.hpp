// Runs the real scheduler on a virtual clock, with processes that follow recorded curves.

#pragma once

#include <functional>
#include <span>
#include <vector>

#include "memninja/sched/decision.hpp"
#include "memninja/sched/inputs.hpp"
#include "memninja/sched/policy.hpp"

namespace memninja {

/// A job as it really behaves, and what the scheduler is told of it beforehand.
struct SimJob {
  JobSpec spec{};
  /// A job without any only joins other jobs, and takes neither time nor a slot.
  std::vector<Stage> stages{};
  /// The most stages that run side by side, unless it is widened.
  int threads = INT32_MAX;
  /// Jobs that must finish first. They come earlier in the list.
  std::vector<std::size_t> needs{};
};

struct SimMachine {
  Bytes limit = kUnlimited;
  int slots = 1;
  /// When more processes run, all of them slow down.
  int cores = INT32_MAX;
  std::vector<int> pool_depths{};
  bool can_park = true;
  /// In bytes a second, for parking and restoring together.
  double parking_speed = 1e9;
  Policy policy{};
  /// Memory that other programs hold at a given time.
  std::function<Bytes(Seconds)> foreign = [](Seconds) { return Bytes{0}; };
  /// Sees every decision. A job's id is its index.
  std::function<void(Seconds, const Decision&)> observer = [](Seconds, const Decision&) {};
  /// Sees the processes at every step.
  std::function<void(std::span<const ProcessUsage>)> watch = [](std::span<const ProcessUsage>) {};
};

struct SimResult {
  bool finished = false;
  Seconds time = 0;
  int kernel_kills = 0;
  int restarts = 0;
  int most_runs = 0;
  Bytes peak = 0;
  /// All that was moved out.
  Bytes parked = 0;
};

SimResult simulate(const std::vector<SimJob>& jobs, const SimMachine& machine);

/// Tells the scheduler how the job will behave, as the profile of an earlier run would.
void give_profile(SimJob& job);

}  // namespace memninja
