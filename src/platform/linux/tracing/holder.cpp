// Chooses the way to hold each process, and ends the hold in the same way.

#include "holder.hpp"

#include <csignal>

#include "../proc_files.hpp"
#include "memninja/base/diagnostics.hpp"
#include "memninja/platform/process_tree.hpp"

namespace memninja {

namespace {

/// Each could grow for one tick before it is held, and the headroom covers only a few of those.
constexpr int kMostWatched = 4;
constexpr Bytes kGrowthOfIdleProcess = 512 * kKiB;

ProcessSample look_at(ProcessId process) { return make_process_tree()->measure_alone(process); }

}  // namespace

Holder::~Holder() {
  while (!held_.empty()) release(held_.begin()->first);
  // Posted work still uses this object.
  if (has_posted_) tracer_.call([] {});
}

void Holder::hold(const std::vector<ProcessControl::Hold>& holds) {
  const bool has_tracer = tracer_.start();
  std::vector<HeldPointer> fresh;
  std::unique_lock lock(mutex_);
  for (const ProcessControl::Hold& hold : holds) {
    HeldPointer& held = held_[pid_of(hold.process)];
    if (!held) fresh.push_back(held = std::make_shared<Held>(Held{hold}));
  }
  has_posted_ = has_posted_ || has_tracer;
  lock.unlock();
  for (const HeldPointer& held : fresh) {
    has_tracer ? tracer_.post([this, held] { begin(held); }) : fall_back(*held, std::string(kNoRoomForThread));
  }
}

void Holder::release(pid_t process) {
  std::unique_lock lock(mutex_);
  const auto entry = held_.extract(process);
  const bool has_tracer = has_posted_;
  lock.unlock();
  if (entry) has_tracer ? tracer_.post([this, held = entry.mapped()] { end(*held); }) : end(*entry.mapped());
}

void Holder::add_to_state(pid_t process, ProcessControl::State& state) {
  const std::scoped_lock lock(mutex_);
  const auto found = held_.find(process);
  state.is_held = found != held_.end() && found->second->way != Held::Way::kNone;
  if (found == held_.end() || found->second->obstacle.empty()) return;
  const Held& held = *found->second;
  // A shell's `fg` continues a whole group of processes.
  if (held.way == Held::Way::kSignalled && !held.is_ending) ::kill(process, SIGSTOP);
  state.can_park_more = false;
  state.obstacle = held.obstacle;
}

void Holder::note_ending(pid_t process) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = held_.find(process); found != held_.end()) found->second->is_ending = true;
}

void Holder::set_way(Held& held, Held::Way way, const std::string& obstacle) {
  const std::scoped_lock lock(mutex_);
  watched_ += (way == Held::Way::kWatched ? 1 : 0) - (held.way == Held::Way::kWatched ? 1 : 0);
  held.way = way;
  held.obstacle = obstacle;
}

void Holder::begin(const HeldPointer& held) {
  const ProcessControl::Hold& hold = held->hold;
  if (hold.is_harmless_below > 0 && watched_ < kMostWatched && read_stat(pid_of(hold.process)).state == 'S') {
    const Bytes size = look_at(hold.process).resident;
    set_way(*held, Held::Way::kWatched);
    return watch(held, std::min(size + kGrowthOfIdleProcess, hold.is_harmless_below));
  }
  trace(held);
}

void Holder::watch(const HeldPointer& held, Bytes most) {
  const ProcessSample sample = look_at(held->hold.process);
  if (sample.has_children || sample.resident >= most) return trace(held);
  tracer_.post_for_next_tick([this, held, most] {
    if (held->way == Held::Way::kWatched) watch(held, most);
  });
}

void Holder::trace(const HeldPointer& held) {
  // Where parking has failed its trial, ptrace may work only in part.
  const std::string obstacle = tracer_.obstacle().empty() ? trials_.seen().obstacle_to_parking : tracer_.obstacle();
  if (!obstacle.empty()) return fall_back(*held, obstacle);
  set_way(*held, Held::Way::kTraced);
  held->has_asked = true;
  tracer_.process(pid_of(held->hold.process)).ask_to_stand([this, held](const std::string& reason) {
    if (!reason.empty() && held->way == Held::Way::kTraced) fall_back(*held, reason);
  });
}

void Holder::fall_back(Held& held, const std::string& obstacle) {
  const pid_t process = pid_of(held.hold.process);
  diagnose("process {} cannot be traced: {}", process, obstacle);
  const bool signals = held.hold.may_be_seen && obstacle != kHasEnded;
  if (signals) on_visible_hold_(held.hold.process, true);
  set_way(held, signals ? Held::Way::kSignalled : Held::Way::kNone, obstacle);
  const std::scoped_lock lock(mutex_);
  if (signals && !held.is_ending) ::kill(process, SIGSTOP);
}

void Holder::end(Held& held) {
  const pid_t process = pid_of(held.hold.process);
  if (held.has_asked) tracer_.process(process).let_go();
  if (held.way == Held::Way::kSignalled) {
    ::kill(process, SIGCONT);
    on_visible_hold_(held.hold.process, false);
  }
  set_way(held, Held::Way::kNone);
}

}  // namespace memninja
