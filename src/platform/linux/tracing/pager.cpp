// The pager's two halves: what its own thread does, and what it does on the tracer's.

#include "pager.hpp"

#include <linux/sched.h>
#include <sys/syscall.h>

#include "../proc_files.hpp"
#include "memninja/base/diagnostics.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/platform/system.hpp"
#include "parkable_memory.hpp"

namespace memninja {

Pager::Pager(Tracer& tracer, pid_t process, Bytes amount, std::function<void()> check_first)
    : tracer_(tracer), states_{{process, {.is_moving = true}}} {
  queue_.emplace_back([=, this, check_first = std::move(check_first)] { begin(process, amount, check_first); });
  if (start_helper_thread(thread_, [this] { run(); })) return;
  states_[process] = {.can_move_more = false, .obstacle = std::string(kNoRoomForThread)};
  has_ended_ = true;
}

Pager::~Pager() {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  has_work_.notify_one();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

std::optional<ProcessControl::Paging> Pager::state(pid_t process) {
  const std::scoped_lock lock(mutex_);
  const auto found = states_.find(process);
  if (found == states_.end()) return std::nullopt;
  // A refusal is told once.
  return has_ended_ ? std::move(states_.extract(found).mapped()) : found->second;
}

bool Pager::is_over() {
  const std::scoped_lock lock(mutex_);
  return has_ended_ && states_.empty();
}

bool Pager::page_out(pid_t process, Bytes amount) {
  const std::scoped_lock lock(mutex_);
  const auto found = states_.find(process);
  if (found == states_.end()) return false;
  if (!found->second.is_on || std::exchange(found->second.is_moving, true)) return true;
  queue_.emplace_back([=, this] { move_more(process, amount); });
  has_work_.notify_one();
  return true;
}

void Pager::queue(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(work));
  has_work_.notify_one();
}

template <class Change>
void Pager::change_state(pid_t process, Change&& change) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = states_.find(process); found != states_.end()) change(found->second);
}

void Pager::run() {
  ask_for_quick_wakeups();
  std::unique_lock lock(mutex_);
  do {
    const std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    work();
    lock.lock();
    has_work_.wait(lock, [this] { return !queue_.empty() || is_closing_ || memories_.empty(); });
  } while (!is_closing_ && !memories_.empty());
  lock.unlock();
  // The tracer has done all earlier work for this object when this returns, and gets no more.
  if (file_) {
    tracer_.call([this] {
      for (const auto& [process, heap_end] : std::map(heap_ends_)) tracer_.process(process).kill();
    });
  }
  // Freeing a large file takes time, which no other thread may have to wait for.
  file_.reset();
  lock.lock();
  has_ended_ = true;
}

void Pager::begin(pid_t process, Bytes amount, const std::function<void()>& check_first) {
  const std::string obstacle = obstacle_in(process, [&] {
    check_first();
    // The file is made before the stop, which should be short. A process may grow to a few times its size.
    file_.emplace(4 * make_process_tree()->measure_alone(process_with(process)).resident);
    const StoppedProcess stopped(tracer_, process);
    check_that_it_is_alone(process);
    if (stopped.is_observed()) fail("it runs from disk already");
    if (!tracer_.call([&] { return can_see_calls(stopped.thread()); })) fail("that needs Linux 5.3");
    const PagedMemory& memory =
        memories_.try_emplace(process, *file_, RemoteCaller(tracer_, stopped.thread())).first->second;
    if (!move_out(stopped, amount) || !memory.has_moved_any()) return;
    tracer_.call([&] {
      heap_ends_[process] = UINT64_MAX;
      TracedProcess& traced = tracer_.process(process);
      if (!traced.observe(*this)) traced.kill();
    });
    change_state(process, [](auto& state) { state.is_on = true; });
  });
  change_state(process, [&](ProcessControl::Paging& state) {
    state.is_moving = false;
    if (state.is_on) return;
    memories_.clear();
    state.can_move_more = false;
    if (state.obstacle.empty()) state.obstacle = obstacle.empty() ? "it has no pages that can be moved" : obstacle;
    diagnose("process {} cannot be paged: {}", process, state.obstacle);
  });
}

bool Pager::move_out(const StoppedProcess& stopped, Bytes amount) {
  const pid_t process = stopped.id();
  PagedMemory& memory = memories_.at(process);
  const bool has_file_to_itself = tracer_.call([this] { return is_file_unshared(); });
  const std::string obstacle = obstacle_in(process, [&] {
    if (has_own_seccomp_filter(stopped.thread())) fail("it has a seccomp filter of its own");
    memory.move_out({process, stopped.thread(), has_file_to_itself}, amount, stopped.kept());
  });
  change_state(process, [&](ProcessControl::Paging& state) {
    state.moved = memory.moved();
    state.can_move_more = obstacle.empty();
    state.is_disk_full = obstacle == PagingFile::kIsFull;
    state.obstacle = obstacle;
  });
  if (!obstacle.empty()) diagnose("process {} cannot be paged further: {}", process, obstacle);
  if (memory.may_be_damaged()) std::ignore = stopped.kill();
  return !memory.may_be_damaged();
}

void Pager::move_more(pid_t process, Bytes amount) {
  // A thread that does not stop in time may do so at the next try.
  obstacle_to([&] {
    if (!memories_.contains(process)) return;
    // It may have called exec since it was asked for more.
    if (const StoppedProcess stopped(tracer_, process); stopped.is_observed()) move_out(stopped, amount);
  });
  change_state(process, [](auto& state) { state.is_moving = false; });
}

void Pager::carry_out(const PagedMemory::Stopped& stopped, const SystemCall& call) {
  std::optional<long> result;
  const std::string obstacle = obstacle_to([&] { result = memories_.at(stopped.process).carry_out(stopped, call); });
  if (!result) diagnose("call {} of the paged process {} failed: {}", call.number, stopped.process, obstacle);
  tracer_.post([=, this] { finish_call(stopped.process, stopped.thread, result); });
}

bool Pager::intercepts(pid_t process, const Tracee& thread, const SystemCall& call) {
  if (const auto flags = thread.clone_flags()) return (*flags & CLONE_VM) == 0 && calls_under_way_ > 0;
  // A heap that grows leaves the file alone.
  if (call.number == SYS_brk)
    return call.arguments[0] != 0 && std::exchange(heap_ends_.at(process), call.arguments[0]) > call.arguments[0];
  return PagedMemory::could_show_file(call);
}

void Pager::on_intercepted(pid_t process, pid_t thread, const SystemCall& call) {
  if (call.number != SYS_brk && !PagedMemory::could_show_file(call)) {
    postponed_forks_.emplace_back(process, thread);
    return repeat_postponed_forks();
  }
  ++calls_under_way_;
  queue([=, this, stopped = PagedMemory::Stopped{process, thread, is_file_unshared(), true}] {
    carry_out(stopped, call);
  });
}

void Pager::finish_call(pid_t process, pid_t thread, std::optional<long> result) {
  TracedProcess& traced = tracer_.process(process);
  // A thread may be ended by another's exec, which must then go on.
  if (Tracee* tracee = traced.observer() == this ? traced.find(thread) : nullptr) {
    if (result) {
      tracee->return_from_intercepted(*result);
    } else if (Registers::of(thread)) {
      traced.kill();
    }
  }
  --calls_under_way_;
  repeat_postponed_forks();
}

void Pager::repeat_postponed_forks() {
  if (calls_under_way_ > 0) return;
  for (const auto& [process, thread] : std::exchange(postponed_forks_, {})) {
    if (Tracee* tracee = tracer_.process(process).find(thread)) tracee->repeat_intercepted();
  }
}

bool Pager::is_file_unshared() {
  return heap_ends_.empty() || (heap_ends_.size() == 1 && !tracer_.process(heap_ends_.begin()->first).is_cloning(true));
}

void Pager::on_fork(pid_t parent, pid_t child) {
  heap_ends_[child] = UINT64_MAX;
  queue([=, this] {
    memories_.insert_or_assign(child, memories_.at(parent).for_fork());
    const std::scoped_lock lock(mutex_);
    states_[child] = {.is_on = true};
  });
}

void Pager::on_gone(pid_t process) {
  heap_ends_.erase(process);
  queue([=, this] {
    memories_.erase(process);
    const std::scoped_lock lock(mutex_);
    states_.erase(process);
  });
}

}  // namespace memninja
