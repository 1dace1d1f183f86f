#include "memninja/intercept/command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>

#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/descriptor.hpp"

namespace memninja {

namespace {

constexpr int kTickMilliseconds = 250;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Returns the process, or the negated error. `output` replaces stdout and stderr unless it is -1.
int spawn(const char* program, std::vector<std::string> arguments, const std::map<std::string, std::string>& variables,
          int output, const sigset_t* mask) {
  std::vector<std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view rest = *entry;
    if (!variables.contains(std::string(take_until(rest, '=')))) settings.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) settings.push_back(text("{}={}", name, value));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (output >= 0) posix_spawn_file_actions_adddup2(&actions, output, stream);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (mask != nullptr) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, mask);
  }
  pid_t process = 0;
  const int error = ::posix_spawnp(&process, program, &actions, &attributes, pointers_to(arguments).data(),
                                   pointers_to(settings).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? process : -error;
}

sigset_t watched_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) sigaddset(&signals, signal);
  return signals;
}

}  // namespace

std::string output_of(const char* program, const std::vector<std::string>& arguments,
                      const std::map<std::string, std::string>& variables) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const Descriptor reader(ends[0]);
  const int process = spawn(program, arguments, variables, Descriptor(ends[1]).get(), nullptr);
  std::string output;
  std::array<char, 4096> chunk;
  for (ssize_t size = 0; (size = ::read(reader.get(), chunk.data(), chunk.size())) > 0;)
    output.append(chunk.data(), size);
  if (process > 0) ::waitpid(process, nullptr, 0);
  return output;
}

Command::Command(const std::vector<std::string>& arguments, const std::map<std::string, std::string>& variables) {
  const sigset_t watched = watched_signals();
  sigset_t original;
  ::sigprocmask(SIG_BLOCK, &watched, &original);
  std::signal(SIGCHLD, SIG_DFL);
  // The command itself is looked for on this process's PATH, and it may be `ninja`.
  if (const auto path = variables.find("PATH"); path != variables.end()) ::setenv("PATH", path->second.c_str(), 1);
  process_ = spawn(arguments.front().c_str(), arguments, variables, -1, &original);
  if (process_ == -ENOEXEC) {
    // A shell runs a script that has no `#!` line.
    std::vector<std::string> by_shell = {"sh", "-c", "exec \"$0\" \"$@\""};
    by_shell.insert(by_shell.end(), arguments.begin(), arguments.end());
    process_ = spawn("/bin/sh", by_shell, variables, -1, &original);
  }
  if (has_started()) return;
  report_error(text("cannot run '{}': {}", printable(arguments.front()), std::generic_category().message(-process_)));
  status_ = W_EXITCODE(process_ == -ENOENT ? 127 : 126, 0);
}

void Command::wait(const std::function<void()>& tick) {
  const sigset_t watched = watched_signals();
  const timespec interval{0, kTickMilliseconds * 1'000'000L};
  while (::waitpid(process_, &status_, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = ::sigtimedwait(&watched, &info, &interval);
    saw_interrupt_ = saw_interrupt_ || signal == SIGINT || signal == SIGTERM;
    // What the terminal sends has reached the command already.
    if (signal > 0 && signal != SIGCHLD && (info.si_code != SI_KERNEL || signal == SIGHUP)) ::kill(process_, signal);
    tick();
  }
}

bool Command::was_interrupted() const { return saw_interrupt_ && !succeeded(); }

void Command::end_likewise() const {
  flush_stdout();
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

std::string await_line(const std::function<void()>& tick) {
  std::signal(SIGINT, SIG_IGN);
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; ::poll(&input, 1, kTickMilliseconds) <= 0;) tick();
  std::string line;
  std::getline(std::cin, line);
  return line;
}

}  // namespace memninja
