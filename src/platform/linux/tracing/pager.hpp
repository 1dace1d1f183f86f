// Lets one process run with a part of its memory in a file.
//
// It observes the system calls of the process, its threads and its forks for as long as they run that program. A thread
// of its own moves the memory, and carries out the calls that change mappings, one at a time.

#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>

#include "memninja/platform/process_control.hpp"
#include "paged_memory.hpp"

namespace memninja {

/// Any thread may call its public methods, and none of them waits.
class Pager final : private CallObserver {
 public:
  /// Starts by calling `check_first` on its thread, which may throw a reason not to page, and then moves `amount` out.
  Pager(Tracer& tracer, pid_t process, Bytes amount, std::function<void()> check_first);
  Pager(const Pager&) = delete;
  Pager& operator=(const Pager&) = delete;
  /// Kills its processes.
  ~Pager() override;

  /// Nothing unless `process` is one of its processes.
  [[nodiscard]] std::optional<ProcessControl::Paging> state(pid_t process);
  /// Whether it has nothing more to do or to tell.
  [[nodiscard]] bool is_over();
  /// Returns false unless `process` is one of its processes.
  bool page_out(pid_t process, Bytes amount);

 private:
  void queue(std::function<void()> work);
  template <class Change>
  void change_state(pid_t process, Change&& change);

  // These run on the pager's thread.
  void run();
  void begin(pid_t process, Bytes amount, const std::function<void()>& check_first);
  /// Returns false if the process has been killed.
  bool move_out(const StoppedProcess& stopped, Bytes amount);
  void move_more(pid_t process, Bytes amount);
  void carry_out(const PagedMemory::Stopped& stopped, const SystemCall& call);

  // These run on the tracer's thread.
  bool intercepts(pid_t process, const Tracee& thread, const SystemCall& call) override;
  void on_intercepted(pid_t process, pid_t thread, const SystemCall& call) override;
  void on_fork(pid_t parent, pid_t child) override;
  void on_gone(pid_t process) override;
  void finish_call(pid_t process, pid_t thread, std::optional<long> result);
  void repeat_postponed_forks();
  [[nodiscard]] bool is_file_unshared();

  Tracer& tracer_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<std::function<void()>> queue_;
  std::map<pid_t, ProcessControl::Paging> states_;
  bool is_closing_ = false;
  bool has_ended_ = false;

  // These belong to the pager's thread.
  std::optional<PagingFile> file_;
  std::map<pid_t, PagedMemory> memories_;

  // These belong to the tracer's thread.
  /// The observed processes, and the last end of the heap that each has asked for.
  std::map<pid_t, std::uint64_t> heap_ends_;
  int calls_under_way_ = 0;
  /// A call that is carried out may erase a part of the file, so no fork may begin meanwhile.
  std::vector<std::pair<pid_t, pid_t>> postponed_forks_;

  std::thread thread_;
};

}  // namespace memninja
