// park-often [OPTION...] SEED COUNT COMMAND...: runs COMMAND, and up to COUNT times parks one of its processes wholly
// and brings it back, at seeded moments. It prints how much it moved and how fast, and exits with COMMAND's code.
//
//   --park      is what it does by default
//   --page      pages the process instead
//   --hold      only holds it
//   --after MS  waits that long before it begins
//   --fail N    makes the Nth read, write or remote call fail

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <set>

#include "../../src/platform/linux/tracing/faults.hpp"
#include "memninja/base/format.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/platform/process_control.hpp"
#include "memninja/platform/process_tree.hpp"

namespace memninja {

namespace {

struct Totals {
  int tries = 0;
  int parks = 0;
  Bytes bytes = 0;
  Seconds out = 0;
  Seconds back = 0;
  std::set<std::string> obstacles{};
};

/// Returns how long that took.
Seconds wait_for_moves(ProcessControl& control, ProcessId process) {
  const Seconds began = monotonic_now();
  while (control.state(process).is_moving) ::usleep(200);
  return monotonic_now() - began;
}

void hold_once(ProcessControl& control, ProcessId process, Totals& totals) {
  control.hold({{process}});
  ::usleep(2000);
  const ProcessControl::State state = control.state(process);
  totals.parks += state.is_held ? 1 : 0;
  totals.obstacles.insert(state.obstacle);
  control.release(process);
}

void park_once(ProcessControl& control, ProcessId process, Totals& totals) {
  control.hold({{process}});
  control.park(process, kUnlimited);
  totals.out += wait_for_moves(control, process);
  const Bytes parked = control.state(process).parked;
  totals.parks += parked > 0 ? 1 : 0;
  totals.bytes += parked;
  control.restore(process);
  totals.back += wait_for_moves(control, process);
  totals.obstacles.insert(control.state(process).obstacle);
  control.release(process);
}

void page_once(ProcessControl& control, ProcessId process, Totals& totals) {
  const Seconds began = monotonic_now();
  control.page_out(process, totals.parks % 2 == 0 ? kUnlimited : 4 * kMiB);
  ProcessControl::Paging paging;
  while ((paging = control.paging(process)).is_moving) ::usleep(200);
  totals.out += monotonic_now() - began;
  totals.parks += paging.is_on ? 1 : 0;
  totals.obstacles.insert(paging.obstacle);
}

struct Options {
  decltype(park_once)* move_once = park_once;
  int after_milliseconds = 0;
  long failing_operation = 0;
};

int run(const Options& options, unsigned seed, int count, char** command) {
  const auto control = make_process_control([](ProcessId, bool) {});
  control->abilities(Trial::kWithDisk);
  Faults::fail_operation(options.failing_operation);
  const pid_t child = ::fork();
  // A process stands between them, since a held child of our own would show up in the wait below.
  if (child == 0) {
    if (::fork() == 0) ::_exit(::execvp(command[0], command));
    int status = 0;
    ::wait(&status);
    ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
  }
  const auto tree = make_process_tree();
  const ProcessId root = ProcessId::at(child);
  std::mt19937 random(seed);
  Totals totals;
  int status = 0;
  for (::usleep(1000 * options.after_milliseconds); ::waitpid(child, &status, WNOHANG) == 0;) {
    ::usleep(random() % 10'000);
    tree->refresh();
    const std::vector<ProcessSample> processes = tree->measure({&root, 1}, {}, ProcessTree::Detail::kMemory);
    if (processes.size() < 2 || totals.parks >= count) continue;
    const bool takes_largest = random() % 4 != 0 || count == 1;
    const auto largest = std::ranges::max_element(processes.begin() + 1, processes.end(), {}, &ProcessSample::resident);
    options.move_once(*control, takes_largest ? largest->id : processes[1 + random() % (processes.size() - 1)].id,
                      totals);
    // The command gets as much time as parking took.
    ::usleep(static_cast<useconds_t>(1e6 * (totals.out + totals.back) / ++totals.tries));
  }
  for (const std::string& obstacle : totals.obstacles) print_to_stderr(obstacle.empty() ? "" : obstacle + "\n");
  const double mib = ratio(totals.bytes, kMiB);
  print_to_stderr(text("parks={} mib={:.0f} out_mib_s={:.0f} back_mib_s={:.0f}{}\n", totals.parks, mib,
                       mib / totals.out, mib / totals.back, Faults::is_pending() ? " no_fault" : ""));
  return WEXITSTATUS(status);
}

}  // namespace

}  // namespace memninja

int main(int argc, char** argv) {
  memninja::serve_as_trial_process(std::vector<std::string>(argv, argv + argc));
  memninja::Options options;
  char** word = argv + 1;
  for (; word + 3 < argv + argc && std::string_view(*word).starts_with("--"); ++word) {
    const std::string_view option = *word;
    if (option == "--page") options.move_once = memninja::page_once;
    if (option == "--hold") options.move_once = memninja::hold_once;
    if (option == "--after") options.after_milliseconds = std::stoi(*++word);
    if (option == "--fail") options.failing_operation = std::stol(*++word);
  }
  return word + 3 > argv + argc ? 2 : memninja::run(options, std::stoul(word[0]), std::stoi(word[1]), word + 2);
}
