// A machine in memory, behind the platform's interfaces, on which the real `Governor` runs. Whoever uses it says what
// its processes do, and makes its time pass.

#pragma once

#include <map>

#include "memninja/governor/governor.hpp"

namespace memninja {

class SimulatedMachine final : public ProcessTree, public ProcessControl, public SystemMemory {
 public:
  struct Process {
    std::string name;
    ProcessId parent{};
    Bytes size = 0;
    std::vector<std::string> arguments{};
    std::vector<PipeEnd> pipes{};
    Seconds cpu_time = 0;
    bool is_runnable = false;
    bool refuses_hold = false;
    bool refuses_parking = false;
    /// What it has committed and not touched, which counts on Windows.
    Bytes untouched = 0;

    // The governor's calls change these.
    bool is_held = false;
    /// A hold takes effect at this time.
    Seconds stops_at = 0;
    Bytes parked = 0;
    /// While it is negative, memory moves back in.
    Bytes parking_goal = 0;
    ProcessControl::Paging paging{};
    Bytes to_page = 0;
    bool is_ended = false;

    [[nodiscard]] Bytes resident() const { return size - parked - paging.moved; }
    [[nodiscard]] Bytes to_park() const {
      return is_held && !refuses_parking ? std::clamp<Bytes>(parking_goal - parked, 0, resident()) : 0;
    }
    [[nodiscard]] Bytes to_restore() const { return parking_goal < 0 ? parked : 0; }
    [[nodiscard]] bool stands(Seconds now) const { return parked > 0 || ((is_held || to_page > 0) && now >= stops_at); }
  };

  /// A parent has a lower id than its children.
  std::map<ProcessId, Process> processes;
  MemoryReading reading{{{0, kGiB, 0, "the simulated limit"}}};
  /// What other programs hold. `files` is a part of it that is not theirs.
  Bytes foreign = 0;
  Bytes files = 0;
  bool allows_parking = true;
  /// In bytes a second; 0 makes every move take no time. Parked memory that the disk cannot take is refused.
  double disk_speed = 0;
  Bytes disk_size = kUnlimited;
  Bytes written = 0;
  long long kills = 0;
  Seconds time = 100;
  int runnable_threads = 1;
  /// The governor's processor time for each process that it measures or holds.
  Seconds cost_per_process = 0;
  /// Returns how long that much of the governor's processor time takes.
  std::function<Seconds(Seconds)> time_for = [](Seconds cost) { return cost; };
  /// Makes time pass while the governor measures.
  std::function<void(Seconds)> pass = [](Seconds) {};

  ProcessId spawn(Process process);
  Process& operator[](ProcessId id) { return processes.at(id); }
  Governor::Platform platform(ProcessId self);
  [[nodiscard]] Bytes used() const;
  /// Lets the disk work for that long.
  void move_memory(Seconds duration);

  void refresh() override {}
  std::vector<ProcessSample> measure(std::span<const ProcessId> roots, const Filter& leave_out, Detail detail) override;
  std::vector<ProcessId> children_of(ProcessId parent) override;
  std::vector<ProcessId> find(std::string_view name) override;
  std::vector<std::string> arguments(ProcessId id) override { return process(id).arguments; }
  std::string directory(ProcessId /*id*/) override { return "/build"; }
  std::vector<PipeEnd> pipes(ProcessId id) override { return process(id).pipes; }

  Abilities abilities(Trial /*awaited*/) override { return {allows_parking ? "" : "it is forbidden"}; }
  void prepare() override {}
  void hold(const std::vector<Hold>& holds) override;
  void park(ProcessId id, Bytes total) override;
  void restore(ProcessId id) override { park(id, -1); }
  void release(ProcessId id) override;
  State state(ProcessId id) override;
  void page_out(ProcessId id, Bytes amount) override;
  Paging paging(ProcessId id) override { return process(id).paging; }
  void end(ProcessId id, bool /*at_once*/) override { process(id).is_ended = true; }

  const MemoryReading& read(Seconds now) override;
  void set_process_count(std::size_t /*count*/) override {}
  [[nodiscard]] long long count_kills() const override { return kills; }

 private:
  class RegistryFile;

  /// A blank one if it has gone.
  Process& process(ProcessId id);

  std::size_t last_id_ = 0;
  Seconds cpu_time_ = 0;
  Process gone_;
  std::string registry_;
  std::map<std::size_t, const RegistryFile*> locks_;
};

}  // namespace memninja
