// The only file that includes Asio and Boost.Process.
#include "memninja/platform/subprocesses.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/version.hpp>
#include <csignal>
#include <map>
#include <optional>

#include "memninja/platform/launcher.hpp"
#include "memninja/platform/process_tree.hpp"

// Boost.Process 1.81 leaves out two headers that it needs.
#include <boost/optional.hpp>
#include <boost/type_traits.hpp>
// It must come after them.
#include <boost/process/v2/process.hpp>

#if BOOST_VERSION < 108600
#include <boost/process/v2/detail/impl/last_error.ipp>
#include <boost/process/v2/detail/impl/throw_error.ipp>
#endif

namespace memninja {

namespace {

namespace asio = boost::asio;

/// After an interrupt, how long to wait for a job's output to close before waiting only for its shell.
constexpr Seconds kOutputGrace = 1;

auto as_duration(Seconds seconds) {
  return std::chrono::duration_cast<std::chrono::steady_clock::duration>(std::chrono::duration<Seconds>(seconds));
}

struct sigaction action_for(int signal) {
  struct sigaction action {};
  ::sigaction(signal, nullptr, &action);
  return action;
}

struct Child {
  explicit Child(asio::io_context& context) : pipe(context) {}

  JobId job;
  int id = 0;
  bool console = false;
  bool paused = false;
  bool doomed = false;
  asio::posix::stream_descriptor pipe;
  std::optional<boost::process::v2::process> process;
  std::optional<asio::steady_timer> deadline;
  std::string output;
  volatile int* guarded_place = nullptr;
  /// Members outside its process group, each in its place in the guardian's table.
  std::vector<std::pair<int, volatile int*>> strays;

  void send(int signal) const {
    ::kill(console ? id : -id, signal);
    for (const auto& stray : strays) ::kill(stray.first, signal);
  }
  void forget_strays() {
    for (const auto& stray : strays) *stray.second = 0;
    strays.clear();
  }
};

}  // namespace

class Subprocesses::Loop {
 public:
  explicit Loop(Guardian& guardian) : guardian_(guardian) {
    for (const int signal : {SIGINT, SIGTERM, SIGCHLD, SIGHUP, SIGTSTP, SIGPIPE}) {
      // What nohup or a supervisor has set to be ignored stays ignored.
      if ((signal == SIGHUP || signal == SIGTSTP || signal == SIGPIPE) && action_for(signal).sa_handler == SIG_IGN)
        continue;
      (signal == SIGCHLD ? unheeded_ : signals_).add(signal);
      caught_.push_back(signal);
      // Asio lets signals interrupt system calls, which would lose output that waits for a slow reader.
      struct sigaction action = action_for(signal);
      action.sa_flags |= SA_RESTART | SA_NOCLDSTOP;
      ::sigaction(signal, &action, nullptr);
    }
    await_signal();
  }

  std::error_code start(JobId job, const std::string& command, bool console) {
    std::array<int, 2> ends = {-1, -1};
    if (!console && ::pipe2(ends.data(), O_CLOEXEC) != 0) return last_error();
    Descriptor reader(ends[0]);
    const Descriptor writer(ends[1]);
    volatile int* place = guardian_.free_place();
    const Launched launched = launch_shell({command, writer.get(), place, caught_});
    if (launched.error) return launched.error;

    Child& child = children_.try_emplace(job, context_).first->second;
    child.job = job;
    child.id = launched.process;
    child.console = console;
    child.guarded_place = place;
    if (console) {
      await_exit(child);
    } else {
      child.pipe.assign(reader.release());
      child.pipe.non_blocking(true);
      await_output(child);
    }
    return {};
  }

  Child* find(JobId job) {
    const auto found = children_.find(job);
    return found == children_.end() ? nullptr : &found->second;
  }

  void adopt_strays(Child& child, std::span<const int> members) {
    for (const int member : members) {
      const pid_t group = ::getpgid(member);
      // The guardian of a nested build has its own work to do.
      if (group < 0 || group == child.id || process_name(member) == Guardian::kName) continue;
      *child.strays.emplace_back(member, guardian_.free_place()).second = member;
    }
  }

  /// After `grace`, sends `signal` unless it is 0, and stops waiting for the child's output.
  void set_deadline(Child& child, Seconds grace, int signal) {
    child.doomed = true;
    child.deadline.emplace(context_, as_duration(grace))
        .async_wait([this, job = child.job, signal](boost::system::error_code error) {
          Child* late = error ? nullptr : find(job);
          if (late == nullptr) return;
          if (signal != 0) late->send(signal);
          if (late->pipe.is_open()) late->pipe.cancel();
        });
  }

  std::vector<Exit> wait(Seconds timeout) {
    const auto until = std::chrono::steady_clock::now() + as_duration(timeout);
    while (exits_.empty() && request_ == Request::kNone && context_.run_one_until(until) > 0) {
    }
    if (exits_.empty()) context_.poll();
    return std::exchange(exits_, {});
  }

  Request take_request() { return std::exchange(request_, Request::kNone); }

  void suspend() {
    // SIGTSTP rather than SIGSTOP, so that a nested build can stop its own jobs.
    for (const auto& [job, child] : children_) child.send(SIGTSTP);
    const struct sigaction caught = action_for(SIGTSTP);
    std::signal(SIGTSTP, SIG_DFL);
    std::raise(SIGTSTP);
    ::sigaction(SIGTSTP, &caught, nullptr);
    for (const auto& [job, child] : children_) {
      if (!child.paused) child.send(SIGCONT);
    }
  }

  void interrupt_all() {
    for (auto& [job, child] : children_) {
      // A console job shares this process's group, so what was meant for it has reached it.
      if (!child.console) {
        adopt_strays(child, ProcessTable().measure({child.id}).processes);
        child.send(interrupt_);
      }
      child.send(SIGCONT);
      set_deadline(child, kOutputGrace, 0);
    }
    while (!children_.empty()) {
      wait(kOutputGrace);
      if (take_request() != Request::kInterrupt) continue;
      for (auto& [job, child] : children_) set_deadline(child, 0, SIGKILL);
    }
  }

 private:
  void await_signal() {
    signals_.async_wait([this](boost::system::error_code error, int signal) {
      if (error) return;
      if (signal != SIGTSTP && signal != SIGPIPE) interrupt_ = signal;
      if (request_ != Request::kInterrupt)
        request_ = signal == SIGTSTP   ? Request::kSuspend
                   : signal == SIGPIPE ? Request::kOutputClosed
                                       : Request::kInterrupt;
      await_signal();
    });
  }

  void await_output(Child& child) {
    child.pipe.async_wait(asio::posix::descriptor_base::wait_read, [this, &child](boost::system::error_code error) {
      if (!error) child.output.append(chunk_.data(), child.pipe.read_some(asio::buffer(chunk_), error));
      if (!error || error == asio::error::would_block) return await_output(child);
      child.pipe.close();
      await_exit(child);
    });
  }

  void await_exit(Child& child) {
    // Made only now, because every such handle is woken by every child's end.
    child.process.emplace(context_.get_executor(), child.id)
        .async_wait([this, &child](boost::system::error_code error, int /*code*/) {
          // The plain code is 9 both for SIGKILL and for `exit 9`.
          const int status = child.process->native_exit_code();
          const bool by_signal = !error && WIFSIGNALED(status);
          const int code = error ? 1 : by_signal ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
          if ((child.doomed || child.paused) && !child.console) child.send(SIGKILL);
          *child.guarded_place = 0;
          child.forget_strays();
          exits_.push_back({child.job, {code, by_signal}, std::move(child.output)});
          children_.erase(exits_.back().job);
        });
  }

  Guardian& guardian_;
  asio::io_context context_{1};
  asio::signal_set signals_{context_};
  /// Caught only so that they keep their handlers and end nothing.
  asio::signal_set unheeded_{context_};
  std::vector<int> caught_;
  std::map<JobId, Child> children_;
  std::vector<Exit> exits_;
  Request request_ = Request::kNone;
  int interrupt_ = SIGTERM;
  std::array<char, 65536> chunk_;
};

Subprocesses::Subprocesses(Guardian& guardian) : loop_(std::make_unique<Loop>(guardian)) {}
Subprocesses::~Subprocesses() = default;

std::error_code Subprocesses::start(JobId job, const std::string& command, bool console) {
  return loop_->start(job, command, console);
}

int Subprocesses::process_of(JobId job) const {
  const Child* child = loop_->find(job);
  return child != nullptr ? child->id : 0;
}

void Subprocesses::pause(JobId job, std::span<const int> members) {
  Child* child = loop_->find(job);
  if (child == nullptr) return;
  loop_->adopt_strays(*child, members);
  child->send(SIGSTOP);
  child->paused = true;
}

void Subprocesses::resume(JobId job) {
  Child* child = loop_->find(job);
  if (child == nullptr) return;
  child->send(SIGCONT);
  child->paused = false;
  child->forget_strays();
}

void Subprocesses::terminate(JobId job, std::span<const int> members, Seconds grace) {
  Child* child = loop_->find(job);
  if (child == nullptr) return;
  loop_->adopt_strays(*child, members);
  child->send(grace > 0 ? SIGTERM : SIGKILL);
  child->send(SIGCONT);
  child->paused = false;
  loop_->set_deadline(*child, std::max(grace, 0.1), SIGKILL);
}

std::vector<Subprocesses::Exit> Subprocesses::wait(Seconds timeout) { return loop_->wait(timeout); }
Subprocesses::Request Subprocesses::take_request() { return loop_->take_request(); }
void Subprocesses::suspend() { loop_->suspend(); }
void Subprocesses::interrupt_all() { loop_->interrupt_all(); }

void stop_process_group(int group) { ::kill(-group, SIGSTOP); }

}  // namespace memninja
