// Plays whole builds on a `SimulatedMachine`, with processes that follow recorded curves.

#pragma once

#include <functional>
#include <vector>

#include "memninja/sim/machine.hpp"

namespace memninja {

/// A job as it really behaves, and what the controller is told of it beforehand.
struct SimJob {
  JobSpec spec{};
  /// A job without any only joins other jobs, and takes neither time nor a slot.
  std::vector<Stage> stages{};
  /// The most stages that run side by side, unless it is widened.
  int threads = INT32_MAX;
  /// Jobs that must finish first. They come earlier in the list.
  std::vector<std::size_t> needs{};

  /// Which of the builds on the machine it belongs to.
  std::size_t build = 0;
  /// Each stage feeds the next through a pipe, so they advance only together.
  bool is_piped = false;
  /// From half way on, each of its stages needs a lock that only one process can have.
  bool takes_lock = false;
  bool refuses_parking = false;
  /// What each stage writes to a tmpfs. That stays until the job ends.
  Bytes temporary_files = 0;
};

struct SimMachine {
  Bytes limit = kUnlimited;
  int slots = 1;
  /// When more processes run, all of them slow down, and so does the governor.
  int cores = INT32_MAX;
  std::vector<int> pool_depths{};
  bool can_park = true;
  /// The processes sleep instead of computing, as the stand-ins of a replay do.
  bool sleeps = false;
  /// In bytes a second, for parking, restoring and paging together.
  double disk_speed = 1e9;
  Bytes disk_size = kUnlimited;
  Policy policy{};
  /// Memory that other programs hold at a given time.
  std::function<Bytes(Seconds)> foreign = [](Seconds) { return Bytes{0}; };

  /// Without it, the governor wakes as soon as memory has changed, and takes no time. That is far quicker to simulate.
  struct Delays {
    /// How late each wake-up comes.
    std::function<Seconds()> lateness = [] { return 0.0; };
    Seconds cost_per_process = 30e-6;
    /// Threads of other programs that keep the cores busy.
    int busy_threads = 0;
  };
  std::optional<Delays> delays{};
  /// If it is not 0, a make below `memninja-run` starts the jobs, and takes this long for each.
  Seconds time_for_make = 0;

  /// Sees every decision, with the job's index as its id.
  std::function<void(Seconds, const Decision&)> observer = [](Seconds, const Decision&) {};
};

struct SimResult {
  bool finished = false;
  Seconds time = 0;
  int kernel_kills = 0;
  int restarts = 0;
  int most_runs = 0;
  Bytes peak = 0;
  /// All that was moved out.
  Bytes written = 0;
  /// The longest time in which no process advanced and no memory moved.
  Seconds longest_standstill = 0;
};

/// A build that takes longer than `patience`, or stands still for minutes, counts as not finished.
SimResult simulate(const std::vector<SimJob>& jobs, const SimMachine& machine, Seconds patience = 1e7);

/// Tells the controller how the job will behave, as the profile of an earlier run would.
void give_profile(SimJob& job);

}  // namespace memninja
