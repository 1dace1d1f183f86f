// Starts a job's shell with vfork.
//
// Boost.Process's own launchers fork, which takes 24 ms from a large parent, and close inherited descriptors, which
// ninja does not. posix_spawn has no way to run the two steps below that must come before the command.
#include "launcher.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "descriptor.hpp"
#include "guardian.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

std::string_view job_score() {
  static const bool already_high = kernel_number<int>(read_kernel_file("/proc/self/oom_score_adj")) >= 900;
  return already_high ? "1000" : "900";
}

/// Runs in the vfork child, which shares the parent's memory: system calls only.
[[noreturn]] void become_shell(const Launch& launch, char* const* arguments, std::string_view score,
                               volatile int& error) {
  for (const int signal : launch.caught_signals) std::signal(signal, SIG_DFL);
  const bool detached = launch.output >= 0;
  if (detached) ::setpgid(0, 0);
  Guardian::write_place(launch.guarded_place, detached ? -::getpid() : ::getpid());
  // The kernel spreads this value to processes that share memory, but not from a vfork child.
  if (const int file = ::open("/proc/self/oom_score_adj", O_WRONLY); file >= 0) {
    [[maybe_unused]] const ssize_t written = ::write(file, score.data(), score.size());
    ::close(file);
  }
  if (detached) {
    ::dup2(launch.output, STDOUT_FILENO);
    ::dup2(launch.output, STDERR_FILENO);
    ::close(STDIN_FILENO);
    ::open("/dev/null", O_RDONLY);
  }
  ::sigprocmask(SIG_SETMASK, &launch.signal_mask, nullptr);
  ::execv(arguments[0], arguments);
  error = errno;
  ::_exit(127);
}

}  // namespace

Launched launch_shell(const Launch& launch) {
  const std::array<const char*, 4> arguments = {"/bin/sh", "-c", launch.command.c_str(), nullptr};
  const std::string_view score = job_score();
  sigset_t all;
  sigset_t mask;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &mask);
  volatile int error = 0;
  const pid_t child = ::vfork();  // NOLINT(bugprone-unsafe-functions): the child sets what posix_spawn cannot.
  if (child == 0) become_shell(launch, const_cast<char* const*>(arguments.data()), score, error);
  if (child < 0) error = errno;
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if (error == 0) return {child};
  if (child > 0) ::waitpid(child, nullptr, 0);
  Guardian::write_place(launch.guarded_place, 0);
  return {0, {error, std::generic_category()}};
}

}  // namespace memninja
