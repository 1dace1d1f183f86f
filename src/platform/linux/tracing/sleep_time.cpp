// Reads /proc/PID/sched, which a kernel may lack. A timeout then counts from the first hold.

#include "sleep_time.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../proc_files.hpp"
#include "unfinished_call.hpp"

namespace memninja {

SleepTime::Reading SleepTime::Reading::of(pid_t thread) {
  const std::string content = read_process_file(thread, "sched");
  return {kernel_field(content, "se.exec_start"), kernel_field(content, "nr_voluntary_switches")};
}

std::optional<SleepTime> SleepTime::of(pid_t thread) {
  const std::optional<ShownCall> call = read_call(thread);
  if (!call || !UnfinishedCall::may_lose_timeout(call->number)) return std::nullopt;
  const Reading reading = Reading::of(thread);
  const ProcessStat stat = read_stat(thread);
  if (reading.last_ran <= 0 || reading.sleeps < 0 || stat.state != 'S') return std::nullopt;
  return SleepTime(thread, reading, stat.core, call->first_argument);
}

bool SleepTime::confirm() {
  // In a longer time, the thread could have gone from this call into the next.
  constexpr Seconds kLongestLook = 200e-6;
  for (int tries = 0; tries < 4; ++tries) {
    const Seconds began = monotonic_now();
    if (Reading::of(thread_) != reading_) break;
    if (monotonic_now() < began + kLongestLook) return true;
  }
  return false;
}

// Each core has its own clock, which leaves out the time that a hypervisor has taken. So this thread reads the same
// one.
Seconds SleepTime::start() const {
  constexpr Seconds kRounding = 0.002;
  constexpr double kSlowestClock = 0.999;
  cpu_set_t usual;
  cpu_set_t its_core;
  CPU_ZERO(&its_core);
  CPU_SET(core_, &its_core);
  if (::sched_getaffinity(0, sizeof usual, &usual) != 0 || ::sched_setaffinity(0, sizeof its_core, &its_core) != 0)
    return monotonic_now();
  const long long slept = Reading::of(static_cast<pid_t>(::syscall(SYS_gettid))).last_ran - reading_.last_ran;
  const Seconds now = monotonic_now();
  ::sched_setaffinity(0, sizeof usual, &usual);
  return now - std::max(static_cast<Seconds>(slept) / 1e3 * kSlowestClock - kRounding, 0.0);
}

}  // namespace memninja
