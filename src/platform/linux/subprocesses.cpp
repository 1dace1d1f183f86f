// `Subprocesses` on Boost.Asio. Children are reaped here and not by Boost.Process, whose `waitpid` would take the stop
// of a held process for its end.

#include "memninja/platform/subprocesses.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "guardian.hpp"
#include "launcher.hpp"
#include "memninja/base/format.hpp"
#include "memninja/base/shell_words.hpp"
#include "memninja/platform/process_tree.hpp"
#include "own_children.hpp"
#include "proc_files.hpp"

namespace memninja {

namespace {

namespace asio = boost::asio;

/// After an interrupt, how long to wait for a job's output to close before waiting only for its shell.
constexpr Seconds kOutputGrace = 1;

struct sigaction action_for(int signal) {
  struct sigaction action{};
  ::sigaction(signal, nullptr, &action);
  return action;
}

ExitStatus exit_status_from(int status) {
  return WIFEXITED(status) ? ExitStatus{WEXITSTATUS(status)} : ExitStatus{128 + WTERMSIG(status), true};
}

struct Child {
  explicit Child(asio::io_context& context) : pipe(context) {}

  pid_t id = 0;
  bool console = false;
  asio::posix::stream_descriptor pipe;
  std::string output;
  int* guarded_place = nullptr;
  /// The signal targets outside its own process group, while it is suspended or once it has been interrupted.
  std::set<int> outside_group;

  void find_processes_outside_group() {
    if (console) return;
    outside_group.merge(signal_targets_below({-id}));
    outside_group.erase(-id);
  }

  void send(int signal) const {
    ::kill(console ? id : -id, signal);
    for (const int target : outside_group) ::kill(target, signal);
  }
};

class LinuxSubprocesses final : public Subprocesses {
 public:
  explicit LinuxSubprocesses(const std::string& note) : guardian_(note) {
    sigset_t needed;
    sigemptyset(&needed);
    for (const int signal : {SIGINT, SIGTERM, SIGCHLD, SIGHUP, SIGTSTP, SIGPIPE}) {
      // What nohup or a supervisor has set to be ignored stays ignored.
      if ((signal == SIGHUP || signal == SIGTSTP || signal == SIGPIPE) && action_for(signal).sa_handler == SIG_IGN)
        continue;
      signals_.add(signal);
      caught_.push_back(signal);
      sigaddset(&needed, signal);
      // Asio lets signals interrupt system calls, which would lose output that waits for a slow reader.
      struct sigaction action = action_for(signal);
      action.sa_flags |= SA_RESTART | SA_NOCLDSTOP;
      ::sigaction(signal, &action, nullptr);
    }
    // A parent that uses signalfd may have left them blocked.
    ::pthread_sigmask(SIG_UNBLOCK, &needed, &original_mask_);
    await_signal();
  }
  ~LinuxSubprocesses() override { ::pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr); }

  Started start(JobId job, const std::string& command, bool console, const Variables& variables) override {
    std::string line;
    for (const auto& [name, value] : variables) line += text("export {}={}; ", name, command_line_of({&value, 1}));
    line += command;
    std::array<int, 2> ends = {-1, -1};
    if (!console && ::pipe2(ends.data(), O_CLOEXEC) != 0) return {{}, last_error()};
    Descriptor reader(ends[0]);
    const Descriptor writer(ends[1]);
    int* place = guardian_.reserve_place();
    const Launched launched = launch_shell({line, writer.get(), place, caught_, original_mask_});
    if (launched.error) return {{}, launched.error};

    Child& child = children_.try_emplace(job, context_).first->second;
    child.id = launched.process;
    child.console = console;
    child.guarded_place = place;
    if (console) {
      without_output_.insert(job);
    } else {
      child.pipe.assign(reader.release());
      child.pipe.non_blocking(true);
      await_output(job, child);
    }
    return {process_with(child.id)};
  }

  std::vector<Exit> wait(Seconds timeout) override {
    const auto until =
        std::chrono::steady_clock::now() + std::chrono::microseconds(static_cast<long long>(timeout * 1e6));
    while (exits_.empty() && request_ == Request::kNone && context_.run_one_until(until) > 0) {
    }
    if (exits_.empty()) {
      context_.poll();
      reap_children();
    }
    return std::exchange(exits_, {});
  }

  Request take_request() override { return std::exchange(request_, Request::kNone); }

  void suspend() override {
    // SIGTSTP rather than SIGSTOP, so that a nested build can stop its own jobs.
    for (auto& [job, child] : children_) {
      child.find_processes_outside_group();
      child.send(SIGTSTP);
    }
    const struct sigaction caught = action_for(SIGTSTP);
    std::signal(SIGTSTP, SIG_DFL);
    std::raise(SIGTSTP);
    ::sigaction(SIGTSTP, &caught, nullptr);
    for (auto& [job, child] : children_) {
      child.send(SIGCONT);
      child.outside_group.clear();
    }
  }

  void interrupt_all(const std::function<void()>& then) override {
    is_interrupting_ = true;
    for (auto& [job, child] : children_) {
      // A console job shares this process's group, so what was meant for it has reached it.
      if (!child.console) {
        child.find_processes_outside_group();
        for (const int target : child.outside_group) guardian_.guard(target, true);
        child.send(interrupt_);
      }
      child.send(SIGCONT);
    }
    then();
    for (const Seconds began = monotonic_now(); !children_.empty();) {
      wait(kOutputGrace / 4);
      const bool is_insistent = take_request() == Request::kInterrupt;
      for (auto& [job, child] : children_) {
        if (is_insistent) child.send(SIGKILL);
        if (child.pipe.is_open() && (is_insistent || monotonic_now() > began + kOutputGrace)) child.pipe.cancel();
      }
    }
  }

  [[nodiscard]] ProcessId guardian() const override {
    return guardian_.process() > 0 ? process_with(guardian_.process()) : ProcessId{};
  }

  void guard(ProcessId process, bool on) override { guardian_.guard(pid_of(process), on); }

 private:
  void await_signal() {
    signals_.async_wait([this](boost::system::error_code error, int signal) {
      if (error) return;
      if (signal == SIGCHLD) {
        reap_children();
      } else if (signal != SIGTSTP && signal != SIGPIPE) {
        interrupt_ = signal;
        request_ = Request::kInterrupt;
      } else if (request_ != Request::kInterrupt) {
        request_ = signal == SIGTSTP ? Request::kSuspend : Request::kOutputClosed;
      }
      await_signal();
    });
  }

  void await_output(JobId job, Child& child) {
    child.pipe.async_wait(asio::posix::descriptor_base::wait_read,
                          [this, job, &child](boost::system::error_code error) {
                            if (!error)
                              child.output.append(chunk_.data(), child.pipe.read_some(asio::buffer(chunk_), error));
                            if (!error || error == asio::error::would_block) return await_output(job, child);
                            child.pipe.close();
                            without_output_.insert(job);
                            reap_children();
                          });
  }

  void reap_children() {
    std::erase_if(without_output_, [this](JobId job) {
      Child& child = children_.at(job);
      const std::optional<int> status = reap_child(child.id);
      if (!status) return false;
      if (is_interrupting_ && !child.console) child.send(SIGKILL);
      Guardian::write_place(child.guarded_place, 0);
      exits_.push_back({job, exit_status_from(*status), std::move(child.output)});
      children_.erase(job);
      return true;
    });
  }

  Guardian guardian_;
  asio::io_context context_{1};
  asio::signal_set signals_{context_};
  std::vector<int> caught_;
  sigset_t original_mask_{};
  std::map<JobId, Child> children_;
  /// The jobs whose output has closed, or that have none. Only these are reaped.
  std::set<JobId> without_output_;
  std::vector<Exit> exits_;
  Request request_ = Request::kNone;
  int interrupt_ = SIGTERM;
  bool is_interrupting_ = false;
  std::array<char, 65536> chunk_;
};

}  // namespace

std::unique_ptr<Subprocesses> make_subprocesses(const std::string& note) {
  return std::make_unique<LinuxSubprocesses>(note);
}

}  // namespace memninja
