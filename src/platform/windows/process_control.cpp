// `ProcessControl` on Windows. To hold a process is to suspend it, which its parent does not see. To park it is to
// empty its working set. Windows then writes those pages to the page file as it needs room, and brings each back on
// use.

#include "memninja/platform/process_control.hpp"

#include <atomic>
#include <future>
#include <map>

#include "memninja/base/threads.hpp"
#include "memninja/platform/exit_status.hpp"
#include "memninja/platform/system_memory.hpp"
#include "process_facts.hpp"
// It needs windows.h before it.
#include <psapi.h>

// The documented calls suspend one thread at a time, and would miss one that starts meanwhile.
extern "C" LONG NTAPI NtSuspendProcess(HANDLE process);
extern "C" LONG NTAPI NtResumeProcess(HANDLE process);
// This is what timeBeginPeriod calls, whose library would be loaded at every start of the program.
extern "C" LONG NTAPI NtSetTimerResolution(ULONG ticks, BOOLEAN on, ULONG* granted);

namespace memninja {

namespace {

/// Returns how much of the process is now outside its working set; 0 if emptying that had no effect.
Bytes empty_working_set(HANDLE process) {
  const Bytes before = memory_of(process).working_set;
  ::K32EmptyWorkingSet(process);
  const ProcessMemory after = memory_of(process);
  return after.working_set < before / 2 ? std::max<Bytes>(after.committed - after.working_set, 0) : 0;
}

class WindowsProcessControl final : public ProcessControl {
 public:
  ~WindowsProcessControl() override {
    while (!held_.empty()) WindowsProcessControl::release(held_.begin()->first);
  }

  // Without a finer timer, each of the governor's waits of 2 ms takes about 16.
  void prepare() override {
    constexpr ULONG kMillisecond = kTicksPerSecond / 1000;
    ULONG granted = 0;
    if (!has_tried_.exchange(true)) NtSetTimerResolution(kMillisecond, TRUE, &granted);
  }

  Abilities abilities(Trial awaited) override {
    if (awaited == Trial::kNone && !has_tried_) return {};
    static const char* const obstacle = !make_system_memory()->read(0).can_swap ? "there is no page file"
                                        : empty_working_set(::GetCurrentProcess()) == 0
                                            ? "emptying a working set freed nothing"
                                            : "";
    if (awaited != Trial::kNone) WindowsProcessControl::prepare();
    return {obstacle};
  }

  void hold(const std::vector<Hold>& holds) override {
    for (const Hold& hold : holds) {
      const auto [place, is_new] = held_.try_emplace(hold.process);
      if (!is_new) continue;
      Held& held = place->second;
      held.handle =
          open_process(hold.process, PROCESS_SUSPEND_RESUME | PROCESS_SET_QUOTA | PROCESS_QUERY_LIMITED_INFORMATION);
      held.state.is_held = held.state.can_park_more = held.handle && NtSuspendProcess(held.handle.get()) >= 0;
      if (held.handle && !held.state.is_held) held.state.obstacle = "Windows did not suspend it";
    }
  }

  // Windows can empty only a whole working set. That costs little, since the pages stay in RAM until it is needed.
  void park(ProcessId process, Bytes total) override {
    const auto found = held_.find(process);
    if (found == held_.end() || total == 0) return;
    Held& held = found->second;
    if (!held.state.can_park_more || held.parking.valid()) return;
    held.state.can_park_more = try_to_start_thread(
        [&] { held.parking = std::async(std::launch::async, empty_working_set, held.handle.get()); });
    held.is_restored = false;
  }

  void restore(ProcessId process) override {
    if (const auto found = held_.find(process); found != held_.end()) found->second.is_restored = true;
  }

  void release(ProcessId process) override {
    const auto held = held_.extract(process);
    if (held && held.mapped().state.is_held) NtResumeProcess(held.mapped().handle.get());
  }

  State state(ProcessId process) override {
    const auto found = held_.find(process);
    if (found == held_.end()) return {.is_held = false};
    Held& held = found->second;
    if (held.parking.valid() && held.parking.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      held.state.parked = std::max(held.state.parked, held.parking.get());
      held.state.can_park_more = false;
    }
    held.state.is_moving = held.parking.valid();
    State state = held.state;
    if (held.is_restored) state.parked = 0;
    return state;
  }

  // The page file does this for any process, unasked.
  void page_out(ProcessId /*process*/, Bytes /*amount*/) override {}
  Paging paging(ProcessId /*process*/) override { return {.can_move_more = false}; }

  void end(ProcessId process, bool /*at_once*/) override {
    if (const Handle handle = open_process(process, PROCESS_TERMINATE))
      ::TerminateProcess(handle.get(), ExitStatus::killed().code);
  }

 private:
  struct Held {
    Handle handle;
    State state;
    /// Its pages come back only as it runs, but they count again from now.
    bool is_restored = false;
    /// It comes after `handle`, so that it ends first.
    std::future<Bytes> parking;
  };

  std::map<ProcessId, Held> held_;
  std::atomic<bool> has_tried_ = false;
};

}  // namespace

// The trial is made on this process itself.
void serve_as_trial_process(std::span<const std::string> /*arguments*/) {}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the Linux version keeps it.
std::unique_ptr<ProcessControl> make_process_control(std::function<void(ProcessId, bool)> /*on_visible_hold*/) {
  return std::make_unique<WindowsProcessControl>();
}

}  // namespace memninja
