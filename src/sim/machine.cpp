// A machine in memory.

#include "memninja/sim/machine.hpp"

#include <ranges>

namespace memninja {

class SimulatedMachine::RegistryFile final : public SharedFile {
 public:
  explicit RegistryFile(SimulatedMachine& machine) : machine_(machine) {}
  ~RegistryFile() override {
    std::erase_if(machine_.locks_, [this](const auto& lock) { return lock.second == this; });
  }
  [[nodiscard]] std::string read_all() const override { return machine_.registry_; }
  std::error_code append(std::string_view bytes) override { return write_at(machine_.registry_.size(), bytes); }
  std::error_code write_at(std::size_t offset, std::string_view bytes) override {
    machine_.registry_.resize(std::max(machine_.registry_.size(), offset + bytes.size()));
    machine_.registry_.replace(offset, bytes.size(), bytes);
    return {};
  }
  bool try_lock(std::size_t number) override { return machine_.locks_.emplace(number, this).second; }
  [[nodiscard]] Lock lock_state(std::size_t number) const override {
    return machine_.locks_.contains(number) ? Lock::kHeldElsewhere : Lock::kFree;
  }

 private:
  SimulatedMachine& machine_;
};

ProcessId SimulatedMachine::spawn(Process process) {
  if (process.arguments.empty()) process.arguments = {process.name};
  return processes.emplace_hint(processes.end(), ProcessId::at(++last_id_), std::move(process))->first;
}

SimulatedMachine::Process& SimulatedMachine::process(ProcessId id) {
  const auto found = processes.find(id);
  return found != processes.end() ? found->second : gone_ = {};
}

Governor::Platform SimulatedMachine::platform(ProcessId self) {
  const auto is_ancestor = [this, self](ProcessId other) {
    ProcessId ancestor = process(self).parent;
    while (ancestor && ancestor != other) ancestor = process(ancestor).parent;
    return ancestor == other;
  };
  const auto clock = [this] { return time; };
  return {*this,       *this, *this, std::make_unique<RegistryFile>(*this), self,
          is_ancestor, clock, clock, [this] { return cpu_time_; },          [this] { return runnable_threads; }};
}

// Processes come and go while it measures, so it asks for the next one each time.
std::vector<ProcessSample> SimulatedMachine::measure(std::span<const ProcessId> roots, const Filter& leave_out,
                                                     Detail /*detail*/) {
  constexpr std::size_t kMeasuredAtOnce = 8;
  std::vector<ProcessSample> samples;
  const ProcessId last = ProcessId::at(last_id_);
  ProcessId id = ProcessId::at(0);
  for (auto next = processes.begin(); next != processes.end() && next->first <= last;
       next = processes.upper_bound(id)) {
    id = next->first;
    const Process& each = next->second;
    const auto parent = std::ranges::lower_bound(samples, each.parent, {}, &ProcessSample::id);
    const bool is_child = parent != samples.end() && parent->id == each.parent;
    if (is_child) parent->has_children = true;
    const auto place = is_child ? std::optional<std::size_t>(parent - samples.begin()) : std::nullopt;
    if ((!is_child && !std::ranges::binary_search(roots, id)) || leave_out(id, place)) continue;
    const Bytes committed = reading.limits_commit() ? each.size + each.untouched : 0;
    samples.push_back({id, place, id.value, each.name, each.resident(), 0, 0, each.cpu_time, false, committed,
                       each.is_runnable && !each.stands(time)});
    if (samples.size() % kMeasuredAtOnce != 1 || cost_per_process == 0) continue;
    cpu_time_ += kMeasuredAtOnce * cost_per_process;
    pass(time_for(kMeasuredAtOnce * cost_per_process));
  }
  return samples;
}

std::vector<ProcessId> SimulatedMachine::children_of(ProcessId parent) {
  return processes | std::views::keys | std::views::filter([&](ProcessId id) { return process(id).parent == parent; }) |
         std::ranges::to<std::vector>();
}

std::vector<ProcessId> SimulatedMachine::find(std::string_view name) {
  return processes | std::views::keys | std::views::filter([&](ProcessId id) { return process(id).name == name; }) |
         std::ranges::to<std::vector>();
}

void SimulatedMachine::hold(const std::vector<Hold>& holds) {
  for (Seconds cost = 0; const Hold& each : holds) {
    Process& held = process(each.process);
    if (!held.stands(time)) held.stops_at = time + time_for(cost += cost_per_process);
    held.is_held = (allows_parking && !held.refuses_hold) || each.may_be_seen;
  }
}

void SimulatedMachine::park(ProcessId id, Bytes total) {
  process(id).parking_goal = total;
  if (disk_speed == 0) move_memory(1);
}

void SimulatedMachine::release(ProcessId id) {
  process(id).is_held = false;
  restore(id);
}

ProcessControl::State SimulatedMachine::state(ProcessId id) {
  if (!processes.contains(id)) return {};
  const Process& held = process(id);
  // A refusal shows only once parking has been tried.
  const bool refuses = !allows_parking || (held.refuses_parking && held.parking_goal > 0);
  return {held.is_held,
          held.parked,
          held.to_park() + held.to_restore() > 0,
          !refuses && held.resident() > 0,
          false,
          refuses ? "it refuses" : ""};
}

void SimulatedMachine::page_out(ProcessId id, Bytes amount) {
  Process& paged = process(id);
  if (paged.paging.is_moving) return;
  if (!paged.stands(time)) paged.stops_at = time + time_for(cost_per_process);
  paged.paging.can_move_more = !paged.refuses_parking && !paged.paging.is_disk_full;
  paged.to_page = paged.paging.can_move_more ? std::min(amount, paged.resident()) : 0;
  paged.paging.is_moving = paged.to_page > 0;
  if (disk_speed == 0) move_memory(1);
}

void SimulatedMachine::move_memory(Seconds duration) {
  Bytes movable = disk_speed == 0 ? kUnlimited : static_cast<Bytes>(std::min(duration * disk_speed, 1e15));
  Bytes room = disk_size;
  for (const Process& each : processes | std::views::values) room -= each.parked + each.paging.moved;
  const auto take = [&](Bytes wanted) {
    const Bytes amount = std::min({wanted, movable, room});
    movable -= amount;
    room -= amount;
    written += amount;
    return amount;
  };
  for (Process& each : processes | std::views::values) {
    if (disk_speed > 0 && !each.stands(time)) continue;
    each.parked += take(each.to_park());
    if (each.to_park() > 0 && room == 0) each.refuses_parking = true;
    if (each.to_page == 0) continue;
    const Bytes paged = take(each.to_page = std::min(each.to_page, each.resident()));
    each.to_page = room == 0 ? 0 : each.to_page - paged;
    each.paging = {each.to_page == 0 || each.paging.is_on, each.paging.moved + paged, each.to_page > 0, room > 0,
                   room == 0};
  }
  for (Process& each : processes | std::views::values) {
    const Bytes restored = std::min(each.to_restore(), movable);
    each.parked -= restored;
    movable -= restored;
  }
}

Bytes SimulatedMachine::used() const {
  return std::ranges::fold_left(processes | std::views::values | std::views::transform(&Process::resident),
                                foreign + files, std::plus{});
}

const MemoryReading& SimulatedMachine::read(Seconds /*now*/) {
  MemoryLevel& ram = reading.levels.front();
  ram.used = used();
  ram.in_files = files;
  if (!reading.limits_commit()) return reading;
  Bytes parked = 0;
  reading.levels.back().used = foreign;
  for (const Process& each : processes | std::views::values) {
    parked += each.parked;
    reading.levels.back().used += each.size + each.untouched;
  }
  // Windows writes parked pages only when it needs their room.
  ram.used += std::min(parked, std::max<Bytes>(ram.free() - 8 * kMiB, 0));
  return reading;
}

}  // namespace memninja
