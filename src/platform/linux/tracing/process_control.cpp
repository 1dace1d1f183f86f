// `ProcessControl` on Linux: the tracer and its three clients.

#include "memninja/platform/process_control.hpp"

#include <csignal>

#include "../proc_files.hpp"
#include "holder.hpp"
#include "pager.hpp"
#include "parker.hpp"

namespace memninja {

namespace {

class LinuxProcessControl final : public ProcessControl {
 public:
  explicit LinuxProcessControl(std::function<void(ProcessId, bool)> on_visible_hold)
      : holder_(tracer_, trials_, std::move(on_visible_hold)) {}

  void prepare() override { trials_.start(Trial::kWithDisk); }
  Abilities abilities(Trial awaited) override {
    return awaited == Trial::kNone ? trials_.seen() : trials_.await(awaited);
  }

  void hold(const std::vector<Hold>& holds) override { holder_.hold(holds); }
  void park(ProcessId process, Bytes total) override { parker_.park(pid_of(process), total); }
  void restore(ProcessId process) override { parker_.restore(pid_of(process)); }

  void release(ProcessId process) override {
    parker_.release(pid_of(process));
    holder_.release(pid_of(process));
  }

  State state(ProcessId process) override {
    State state = parker_.state(pid_of(process));
    holder_.add_to_state(pid_of(process), state);
    if (state.obstacle == kHasEnded) state.obstacle.clear();
    return state;
  }

  void page_out(ProcessId process, Bytes amount) override {
    const pid_t id = pid_of(process);
    if (std::ranges::any_of(pagers_, [&](const auto& pager) { return pager->page_out(id, amount); })) return;
    pagers_.push_back(std::make_unique<Pager>(tracer_, id, amount, [this] {
      const Abilities abilities = trials_.await(Trial::kWithDisk);
      if (!abilities.can_page()) throw Error(abilities.reason_not_to_page());
    }));
  }

  Paging paging(ProcessId process) override {
    std::erase_if(pagers_, [](const auto& pager) { return pager->is_over(); });
    for (const auto& pager : pagers_) {
      std::optional<Paging> state = pager->state(pid_of(process));
      if (!state) continue;
      if (state->obstacle == kHasEnded) state->obstacle.clear();
      return std::move(*state);
    }
    return {};
  }

  void end(ProcessId process, bool at_once) override {
    holder_.note_ending(pid_of(process));
    ::kill(pid_of(process), at_once ? SIGKILL : SIGTERM);
    if (!at_once) ::kill(pid_of(process), SIGCONT);
  }

 private:
  // Each uses those above it.
  Tracer tracer_;
  Trials trials_{tracer_};
  Holder holder_;
  Parker parker_{tracer_, trials_};
  std::vector<std::unique_ptr<Pager>> pagers_;
};

}  // namespace

std::unique_ptr<ProcessControl> make_process_control(std::function<void(ProcessId, bool)> on_visible_hold) {
  return std::make_unique<LinuxProcessControl>(std::move(on_visible_hold));
}

}  // namespace memninja
