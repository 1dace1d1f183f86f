// The throwaway process is this program under another name. Each time that it is asked, it checks its own memory.

#include "trials.hpp"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "../own_children.hpp"
#include "../proc_files.hpp"
#include "memninja/base/diagnostics.hpp"
#include "pager.hpp"
#include "parked_process.hpp"

namespace memninja {

namespace {

constexpr std::size_t kTrialPages = 64;
/// A trial takes milliseconds, unless the machine is very busy or ptrace works only in part.
constexpr std::chrono::seconds kTrialPatience(30);

std::size_t trial_size() { return kTrialPages * page_size(); }

/// It differs from page to page, and compresses well.
char trial_byte(std::size_t place) { return static_cast<char>(place / 1024 % 251 + 1); }

}  // namespace

void serve_as_trial_process(std::span<const std::string> arguments) {
  if (arguments.size() != 1 || arguments[0] != kTrialProcessName) return;
  ::prctl(PR_SET_NAME, kTrialProcessName.data());
  const PageBuffer memory(trial_size());
  if (memory.data() == nullptr) std::_Exit(1);
  const std::size_t size = trial_size();
  for (std::size_t place = 0; place < size; ++place) memory.data()[place] = trial_byte(place);
  const std::uint64_t address = address_of(memory.data());
  for (char question = 0;
       ::write(STDIN_FILENO, &address, sizeof address) > 0 && ::read(STDIN_FILENO, &question, 1) == 1;) {
    for (std::size_t place = 0; place < size; ++place) {
      if (memory.data()[place] != trial_byte(place)) std::_Exit(1);
    }
  }
  std::_Exit(0);
}

class Trials::Subject {
 public:
  explicit Subject(Trials& trials) : trials_(trials) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      fail("no process could be started for a trial: {}", last_error().message());
    line_ = Descriptor(ends[0]);
    const Descriptor its_end(ends[1]);
    std::string name(kTrialProcessName);
    const std::array<char*, 2> arguments = {name.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, its_end.get(), STDIN_FILENO);
    const int error = ::posix_spawn(&id, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail("no process could be started for a trial: {}", std::generic_category().message(error));
    const std::scoped_lock lock(trials_.mutex_);
    trials_.subject_ = id;
    if (trials_.is_closing_) trials_.kill_subject();
  }
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() {
    std::unique_lock lock(trials_.mutex_);
    trials_.kill_subject();
    trials_.subject_ = 0;
    lock.unlock();
    while (!reap_child(id)) ::usleep(50);
  }

  void await_start() {
    if (!hears_address()) fail("the process for a trial did not start");
  }
  void check_bytes() {
    if (::send(line_.get(), "?", 1, MSG_NOSIGNAL) != 1 || !hears_address())
      fail("a trial did not leave memory as it was");
  }
  void check_that_memory_is_freed() const {
    const std::vector<PageMap::Page> pages = PageMap(id).read(memory);
    if (std::ranges::count(pages, PageMap::Page::kExclusive) > std::ssize(pages) / 2) fail("a trial freed no memory");
  }

  pid_t id = 0;
  Range memory;

 private:
  bool hears_address() {
    const bool has_heard = ::recv(line_.get(), &memory.start, sizeof memory.start, MSG_WAITALL) == sizeof memory.start;
    memory.end = memory.start + trial_size();
    return has_heard;
  }

  Trials& trials_;
  Descriptor line_;
};

Trials::~Trials() {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  kill_subject();
  changed_.notify_all();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

void Trials::kill_subject() const {
  if (subject_ != 0) ::kill(subject_, SIGKILL);
}

void Trials::start(Trial trial) {
  const std::scoped_lock lock(mutex_);
  if (trial <= wanted_) return;
  wanted_ = trial;
  changed_.notify_all();
  if (!tracer_.start() || (!thread_.joinable() && !start_helper_thread(thread_, [this] { run(); })))
    abilities_.obstacle_to_parking = kNoRoomForThread;
}

Abilities Trials::await(Trial trial) {
  start(trial);
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, kTrialPatience, [&] { return done_ >= trial || !abilities_.can_park(); })) {
    (done_ == Trial::kNone ? abilities_.obstacle_to_parking : abilities_.obstacle_to_disk) = "a trial did not finish";
    done_ = wanted_;
    kill_subject();
  }
  return abilities_;
}

Abilities Trials::seen() {
  const std::scoped_lock lock(mutex_);
  return abilities_;
}

void Trials::run() {
  std::unique_lock lock(mutex_);
  const auto attempt = [&](std::string& obstacle, std::string_view what, const auto& trial) {
    lock.unlock();
    const std::string reason = obstacle_to(trial);
    diagnose("trial of {}: {}", what, reason.empty() ? "it works" : reason);
    lock.lock();
    if (obstacle.empty()) obstacle = reason;
  };
  attempt(abilities_.obstacle_to_parking, "parking", [this] { try_parking(false); });
  done_ = std::max(done_, Trial::kInMemory);
  changed_.notify_all();
  changed_.wait(lock, [this] { return wanted_ == Trial::kWithDisk || is_closing_; });
  if (abilities_.can_park() && !is_closing_)
    attempt(abilities_.obstacle_to_disk, "the disk", [this] { try_parking(true); });
  if (abilities_.can_page() && !is_closing_) attempt(abilities_.obstacle_to_paging, "paging", [this] { try_paging(); });
  done_ = Trial::kWithDisk;
  changed_.notify_all();
}

void Trials::try_parking(bool with_disk) {
  if (const std::string obstacle = tracer_.call([this] { return tracer_.obstacle(); }); !obstacle.empty())
    throw Error(obstacle);
  Subject subject(*this);
  subject.await_start();
  {
    const MoveBuffers buffers;
    ParkedProcess parking(tracer_, subject.id, with_disk);
    std::vector<ParkedProcess::Piece> pieces;
    for (const ParkableMemory::Piece& place : parking.pieces()) {
      if (!place.range.overlaps(subject.memory)) continue;
      parking.move_out(pieces.emplace_back(ParkedProcess::Piece{place}), buffers);
    }
    if (with_disk && std::ranges::none_of(pieces, [](const auto& piece) { return piece.block.file != nullptr; }))
      throw Error(std::string(ScratchFile::kNoPlace));
    subject.check_that_memory_is_freed();
    for (ParkedProcess::Piece& piece : pieces) parking.move_in(std::move(piece), buffers);
  }
  subject.check_bytes();
}

void Trials::try_paging() {
  Subject subject(*this);
  subject.await_start();
  Pager pager(tracer_, subject.id, kUnlimited, [] {});
  std::optional<ProcessControl::Paging> state;
  while ((state = pager.state(subject.id)) && state->is_moving) ::usleep(200);
  if (state && !state->obstacle.empty()) throw Error(state->obstacle);
  subject.check_that_memory_is_freed();
  subject.check_bytes();
}

}  // namespace memninja
