// `ForegroundCommand` on Boost.Process. This process becomes a subreaper, because Yama lets it trace only descendants,
// and an orphan would otherwise be none.

#include "memninja/platform/foreground_command.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/readable_pipe.hpp>
#include <boost/optional.hpp>
#include <boost/type_traits.hpp>
#include <csignal>

#include "descriptor.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/process_tree.hpp"
#include "memninja/platform/system.hpp"
#include "own_children.hpp"
#include "proc_files.hpp"

// Boost.Process 1.81 needs two of the headers above, and does not include them itself.
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/stdio.hpp>

namespace memninja {

namespace {

namespace process = boost::process::v2;

constexpr timespec kTick{0, 250'000'000};

sigset_t watched_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH})
    sigaddset(&signals, signal);
  return signals;
}

/// The descriptors above the standard ones that this process was given.
std::vector<int> inherited_descriptors() {
  std::vector<int> numbers = numbered_entries("/proc/self/fd");
  std::erase_if(numbers, [](int number) { return number <= STDERR_FILENO || ::fcntl(number, F_GETFD) != 0; });
  return numbers;
}

/// What the child does before it runs its program.
struct ChildSetup {
  const std::vector<std::string>& arguments;
  const Variables& variables;
  const sigset_t* mask = nullptr;
  std::vector<int> inherited{};

  boost::system::error_code on_exec_setup(process::posix::default_launcher& launcher,
                                          const process::filesystem::path& /*program*/,
                                          const char* const*& argv) const {
    // The launcher would close them, and make's jobserver is among them.
    launcher.fd_whitelist.insert(launcher.fd_whitelist.end(), inherited.begin(), inherited.end());
    // The launcher puts the program's path in the place of the name that it was called by.
    const_cast<const char*&>(argv[0]) = arguments.front().c_str();
    for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
    launcher.env = environ;
    if (mask != nullptr) ::sigprocmask(SIG_SETMASK, mask, nullptr);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    return {};
  }
  /// The launcher would call `exit`, and so run this program's destructors a second time.
  [[noreturn]] static void on_exec_error(process::posix::default_launcher& /*launcher*/,
                                         const process::filesystem::path& /*program*/, const char* const*& /*argv*/,
                                         const boost::system::error_code& /*error*/) {
    ::_exit(127);
  }
};

template <class... Settings>
process::process launch(boost::asio::io_context& context, boost::system::error_code& error, const std::string& program,
                        const ChildSetup& setup, Settings&&... settings) {
  const std::vector<std::string> rest(setup.arguments.begin() + 1, setup.arguments.end());
  return process::posix::default_launcher()(context.get_executor(), error, program, rest, setup,
                                            std::forward<Settings>(settings)...);
}

/// Others may wait for the command to close a pipe, so this process must not keep that open.
void close_own_copies(const std::vector<int>& inherited) {
  for (const int number : inherited) ::close(number);
  const Descriptor nothing("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(nothing.get(), stream);
}

}  // namespace

std::string output_of(const std::string& program, const std::vector<std::string>& arguments,
                      const Variables& variables) {
  boost::asio::io_context context;
  boost::asio::readable_pipe pipe(context);
  boost::system::error_code error;
  process::process child =
      launch(context, error, program, {arguments, variables}, process::process_stdio{nullptr, pipe, nullptr});
  std::string output;
  if (error) return output;
  boost::asio::read(pipe, boost::asio::dynamic_buffer(output), error);
  child.wait(error);
  return output;
}

ForegroundCommand::ForegroundCommand(const std::vector<std::string>& arguments, const Variables& variables) {
  const sigset_t watched = watched_signals();
  sigset_t original;
  ::sigprocmask(SIG_BLOCK, &watched, &original);
  // If it were ignored, the kernel would drop the command's status. A paged process stops at each system call.
  struct sigaction only_exits{};
  only_exits.sa_flags = SA_NOCLDSTOP;
  ::sigaction(SIGCHLD, &only_exits, nullptr);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // The command itself is looked for on this process's PATH, and it may be `ninja`.
  if (const auto path = variables.find("PATH"); path != variables.end()) ::setenv("PATH", path->second.c_str(), 1);
  const std::string program = contains(arguments.front(), "/") ? arguments.front() : find_program(arguments.front());
  const std::vector<int> inherited = inherited_descriptors();

  boost::system::error_code error;
  {
    boost::asio::io_context context;
    process::process child = launch(context, error, program, {arguments, variables, &original, inherited});
    if (error.value() == ENOEXEC) {
      // A shell runs a script that has no `#!` line.
      std::vector<std::string> by_shell = arguments;
      by_shell.front() = program;
      by_shell.insert(by_shell.begin(), "sh");
      child = launch(context, error, "/bin/sh", {by_shell, variables, &original, inherited});
    }
    if (!error) process_ = process_with(child.detach().id());
  }
  // A reader of stderr that has gone must not end this process, and the command with it.
  std::signal(SIGPIPE, SIG_IGN);
  if (has_started()) {
    close_own_copies(inherited);
    return;
  }
  report_error(text("cannot run '{}': {}", printable(arguments.front()), error.message()));
  status_ = W_EXITCODE(error.value() == ENOENT ? 127 : 126, 0);
}

bool ForegroundCommand::reap_children() {
  for (const ProcessId orphan : make_process_tree()->children_of(own_process())) {
    if (orphan != process_) reap_child(pid_of(orphan));
  }
  const std::optional<int> status = reap_child(pid_of(process_));
  status_ = status.value_or(status_);
  return status.has_value();
}

void ForegroundCommand::wait(const std::function<void()>& tick) {
  const sigset_t watched = watched_signals();
  for (int signal = SIGCHLD; signal != SIGCHLD || !reap_children();) {
    tick();
    siginfo_t info{};
    signal = ::sigtimedwait(&watched, &info, &kTick);
    saw_interrupt_ = saw_interrupt_ || signal == SIGINT || signal == SIGTERM;
    // What the terminal sends has reached the command already.
    if (signal > 0 && signal != SIGCHLD && (info.si_code != SI_KERNEL || signal == SIGHUP || signal == SIGALRM))
      ::kill(pid_of(process_), signal);
  }
}

void ForegroundCommand::end_likewise() const {
  if (WIFSIGNALED(status_)) {
    // A shell stops its script only if the child really died of the Ctrl-C.
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status_));
    std::signal(WTERMSIG(status_), SIG_DFL);
    ::sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
    std::raise(WTERMSIG(status_));
  }
  std::_Exit(WIFEXITED(status_) ? WEXITSTATUS(status_) : 128 + WTERMSIG(status_));
}

}  // namespace memninja
