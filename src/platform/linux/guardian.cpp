#include "memninja/platform/guardian.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "memninja/base/diagnostics.hpp"
#include "memninja/platform/process_tree.hpp"

namespace memninja {

namespace {

constexpr std::size_t kGuardedPlaces = 65536;
constexpr std::size_t kTableSize = kGuardedPlaces * sizeof(int);
/// Long enough for compilers to remove their temporary files.
constexpr int kGraceMilliseconds = 300;
/// Where the guardian finds the table and its lock on the journal; the pipe is its standard input.
constexpr int kTableDescriptor = 1;
constexpr int kJournalDescriptor = 2;

bool is_alive(int target) { return ::kill(target, 0) == 0; }

}  // namespace

Guardian::Guardian(const Journal& journal) {
  const Descriptor memory(::memfd_create("jobs", MFD_CLOEXEC));
  std::array<int, 2> ends{};
  if (!memory || ::ftruncate(memory.get(), kTableSize) != 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Descriptor reader(ends[0]);
  pipe_ = Descriptor(ends[1]);
  void* table = ::mmap(nullptr, kTableSize, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (table == MAP_FAILED) return;
  table_ = static_cast<int*>(table);

  const Descriptor lock = journal.open_for_guardian();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, reader.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, memory.get(), kTableDescriptor);
  posix_spawn_file_actions_adddup2(&actions, lock ? lock.get() : reader.get(), kJournalDescriptor);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::string name(kName);
  std::string path = journal.path();
  const std::array<char*, 3> arguments = {name.data(), path.data(), nullptr};
  if (::posix_spawn(&process_, "/proc/self/exe", &actions, &attributes, arguments.data(), &arguments[2]) != 0) {
    diagnose("no guardian could be started");
    process_ = 0;
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
}

Guardian::~Guardian() {
  if (process_ > 0) {
    ::kill(process_, SIGKILL);
    ::waitpid(process_, nullptr, 0);
  }
  if (table_ != nullptr) ::munmap(table_, kTableSize);
}

volatile int* Guardian::free_place() {
  int* place = table_ != nullptr ? std::find(table_, table_ + kGuardedPlaces, 0) : nullptr;
  return place == nullptr || place == table_ + kGuardedPlaces ? &nowhere_ : place;
}

int Guardian::keep_watch(const std::string& journal_path) {
  ::prctl(PR_SET_NAME, kName.data());
  for (char byte = 0; ::read(STDIN_FILENO, &byte, 1) != 0;) {
    if (errno != EINTR) return 1;
  }
  std::vector<int> targets(kGuardedPlaces);
  if (::pread(kTableDescriptor, targets.data(), kTableSize, 0) < 0) return 1;
  std::erase_if(targets, [](int target) { return target >= -1 && target <= 1; });

  // Some programs move their children to other groups. Stopping the groups first keeps the tree whole for the walk.
  std::vector<int> roots;
  for (const int target : targets) {
    ::kill(target, SIGSTOP);
    roots.push_back(std::abs(target));
  }
  const std::vector<int> descendants = ProcessTable().measure(roots).processes;
  // The guardians of nested builds have their own work to do.
  std::ranges::copy_if(descendants, std::back_inserter(targets),
                       [](int process) { return process_name(process) != kName; });
  for (const int signal : {SIGTERM, SIGCONT}) {
    for (const int target : targets) ::kill(target, signal);
  }
  for (int waited = 0; waited < kGraceMilliseconds && !targets.empty(); ++waited) {
    ::usleep(1000);
    std::erase_if(targets, [](int target) { return !is_alive(target); });
  }
  for (const int target : targets) ::kill(target, SIGKILL);
  // A process that is being killed may finish the write that it is in.
  if (!targets.empty()) ::usleep(20'000);
  Journal::recover_as_guardian(journal_path);
  return 0;
}

}  // namespace memninja
