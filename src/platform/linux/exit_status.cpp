// Exit codes as POSIX shells report them: 128 plus the number of the signal that ended a program.

#include "memninja/platform/exit_status.hpp"

#include <csignal>

namespace memninja {

namespace {
constexpr int kSignalBase = 128;
}

ExitStatus ExitStatus::killed() { return {kSignalBase + SIGKILL}; }
ExitStatus ExitStatus::interrupted() { return {kSignalBase + SIGINT}; }
ExitStatus ExitStatus::output_closed() { return {kSignalBase + SIGPIPE}; }

bool ExitStatus::was_cut_short() const { return code > kSignalBase && code < kSignalBase + NSIG; }
bool ExitStatus::was_terminated() const { return code == kSignalBase + SIGTERM; }
bool ExitStatus::was_interrupted() const {
  return code == interrupted().code || (was_forced && (was_terminated() || code == kSignalBase + SIGHUP));
}

}  // namespace memninja
