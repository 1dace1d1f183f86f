// A machine in memory, on which a `Governor` runs without a kernel.

#pragma once

#include <map>
#include <set>

#include "memninja/governor/governor.hpp"

namespace memninja {

/// Parking and restoring take no time here.
class FakeMachine final : public ProcessTree, public ProcessControl, public SystemMemory {
 public:
  struct Process {
    std::string name;
    ProcessId parent{};
    Bytes size = 0;
    std::vector<std::string> arguments{};
    Seconds cpu_time = 0;
    bool is_held = false;
    Bytes parked = 0;
    bool refuses_hold = false;
    bool refuses_parking = false;
    bool is_ended = false;
    ProcessControl::Paging paging{};
    Bytes untouched = 0;

    [[nodiscard]] Bytes resident() const { return size - parked - paging.moved; }
  };

  std::map<ProcessId, Process> processes;
  MemoryReading reading{{{0, kGiB, 0, "the fake limit"}}};
  Bytes foreign = 0;
  bool allows_parking = true;
  long long kills = 0;
  Seconds time = 100;
  Seconds cpu_time = 0;
  Seconds cost_of_sample = 0;

  [[nodiscard]] bool has_commit_limit() const { return reading.levels.back().is_commit; }

  ProcessId spawn(Process process) {
    const ProcessId id = ProcessId::at(++last_id_);
    if (process.arguments.empty()) process.arguments = {process.name};
    processes[id] = std::move(process);
    return id;
  }
  Process& operator[](ProcessId id) { return processes.at(id); }

  Governor::Platform platform(ProcessId self) {
    const auto is_ancestor = [this, self](ProcessId other) {
      ProcessId ancestor = processes.at(self).parent;
      while (ancestor && ancestor != other) ancestor = processes.at(ancestor).parent;
      return ancestor == other;
    };
    return {*this,
            *this,
            *this,
            std::make_unique<File>(*this),
            self,
            is_ancestor,
            [this] { return time; },
            [this] { return cpu_time += cost_of_sample; },
            [] { return 1; },
            8};
  }

  void refresh() override {}
  std::vector<ProcessSample> measure(std::span<const ProcessId> roots, const Filter& leave_out,
                                     Detail /*detail*/) override {
    std::vector<ProcessSample> samples;
    const auto add = [&](ProcessId id, std::optional<std::size_t> parent) {
      if (!processes.contains(id) || leave_out(id)) return;
      const Process& process = processes[id];
      samples.push_back({id, parent, id.value, process.name, process.resident(), 0, 0, process.cpu_time,
                         !children_of(id).empty(), has_commit_limit() ? process.size + process.untouched : 0});
    };
    for (const ProcessId root : roots) add(root, std::nullopt);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      for (const ProcessId child : children_of(samples[i].id)) add(child, i);
    }
    return samples;
  }
  std::vector<ProcessId> children_of(ProcessId parent) override {
    return those_that([&](const Process& process) { return process.parent == parent; });
  }
  std::vector<ProcessId> find(std::string_view name) override {
    return those_that([&](const Process& process) { return process.name == name; });
  }
  std::vector<std::string> arguments(ProcessId id) override { return processes.at(id).arguments; }
  std::string directory(ProcessId /*id*/) override { return "/build"; }

  Abilities abilities(Trial /*awaited*/) override { return {allows_parking ? "" : "it is forbidden"}; }
  void prepare() override {}
  void hold(const std::vector<Hold>& holds) override {
    for (const auto [id, may_be_seen, is_harmless_below] : holds)
      processes.at(id).is_held = (allows_parking && !processes.at(id).refuses_hold) || may_be_seen;
  }
  void park(ProcessId id, Bytes total) override {
    Process& process = processes.at(id);
    if (process.is_held && !process.refuses_parking) process.parked = std::clamp(total, process.parked, process.size);
  }
  void restore(ProcessId id) override { processes.at(id).parked = 0; }
  void release(ProcessId id) override {
    if (!processes.contains(id)) return;
    restore(id);
    processes[id].is_held = false;
  }
  State state(ProcessId id) override {
    if (!processes.contains(id)) return {};
    const Process& process = processes[id];
    const bool parks = allows_parking && !process.refuses_parking;
    return {process.is_held, process.parked, false, parks, false, parks ? "" : "it refuses"};
  }
  void page_out(ProcessId id, Bytes amount) override {
    Process& process = processes.at(id);
    const bool works = !process.refuses_parking && !process.paging.is_disk_full;
    process.paging = {!process.refuses_parking,
                      process.paging.moved + (works ? std::min(amount, process.resident()) : 0), false, works,
                      process.paging.is_disk_full};
  }
  Paging paging(ProcessId id) override { return processes.contains(id) ? processes[id].paging : Paging(); }
  void end(ProcessId id, bool /*at_once*/) override { processes.at(id).is_ended = true; }

  const MemoryReading& read(Seconds /*now*/) override {
    reading.levels[0].used = foreign;
    for (const auto& [id, process] : processes) reading.levels[0].used += process.resident();
    if (!has_commit_limit()) return reading;
    // Windows writes parked pages only when it needs their room.
    Bytes parked = 0;
    for (const auto& [id, process] : processes) parked += process.parked;
    reading.levels[0].used += std::min(parked, std::max<Bytes>(reading.levels[0].free() - 8 * kMiB, 0));
    reading.levels.back().used = foreign;
    for (const auto& [id, process] : processes) reading.levels.back().used += process.size + process.untouched;
    return reading;
  }
  void set_process_count(std::size_t /*count*/) override {}
  [[nodiscard]] long long count_kills() const override { return kills; }

 private:
  class File final : public SharedFile {
   public:
    explicit File(FakeMachine& machine) : machine_(machine) {}
    ~File() override {
      std::erase_if(machine_.locks_, [this](const auto& lock) { return lock.second == this; });
    }
    [[nodiscard]] std::string read_all() const override { return machine_.file_; }
    std::error_code append(std::string_view bytes) override { return write_at(machine_.file_.size(), bytes); }
    std::error_code write_at(std::size_t offset, std::string_view bytes) override {
      machine_.file_.resize(std::max(machine_.file_.size(), offset + bytes.size()));
      machine_.file_.replace(offset, bytes.size(), bytes);
      return {};
    }
    bool try_lock(std::size_t number) override { return machine_.locks_.emplace(number, this).second; }
    [[nodiscard]] Lock lock_state(std::size_t number) const override {
      return machine_.locks_.contains(number) ? Lock::kHeldElsewhere : Lock::kFree;
    }

   private:
    FakeMachine& machine_;
  };

  template <class Matches>
  std::vector<ProcessId> those_that(Matches&& matches) const {
    std::vector<ProcessId> found;
    for (const auto& [id, process] : processes) {
      if (matches(process)) found.push_back(id);
    }
    return found;
  }

  std::size_t last_id_ = 0;
  std::string file_;
  std::map<std::size_t, const File*> locks_;
};

}  // namespace memninja
