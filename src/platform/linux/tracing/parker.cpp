// The movers' loop. They hold the lock only between steps.

#include "parker.hpp"

#include "memninja/base/diagnostics.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

namespace {

constexpr int kMostMovers = 8;

/// Returns why `step` failed, or nothing.
template <class Step>
std::string run_unlocked(pid_t process, std::unique_lock<std::mutex>& lock, Step&& step) {
  lock.unlock();
  std::string obstacle = obstacle_in(process, step);
  lock.lock();
  return obstacle;
}

}  // namespace

Parker::~Parker() {
  Lock lock(mutex_);
  for (auto& [process, entry] : entries_) entry.goal = -1;
  is_closing_ = true;
  changed_.notify_all();
  lock.unlock();
  for (std::thread& mover : movers_) mover.join();
}

void Parker::Entry::refuse(pid_t process, std::string obstacle) {
  diagnose("process {} cannot be parked: {}", process, obstacle);
  state.can_park_more = false;
  if (state.obstacle.empty()) state.obstacle = std::move(obstacle);
}

void Parker::park(pid_t process, Bytes total) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[process];
  entry.goal = total;
  entry.is_released = false;
  // One more than the cores, since a mover that waits for the disk leaves its core idle.
  while (std::ssize(movers_) < std::min(usable_cores() + 1, kMostMovers)) {
    std::thread mover;
    if (!start_helper_thread(mover, [this] { move_pieces(); })) break;
    movers_.push_back(std::move(mover));
  }
  if (movers_.empty()) entry.refuse(process, std::string(kNoRoomForThread));
  changed_.notify_all();
}

void Parker::restore(pid_t process) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find(process); found != entries_.end()) found->second.goal = -1;
  changed_.notify_all();
}

void Parker::release(pid_t process) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(process);
  if (found == entries_.end()) return;
  found->second.goal = -1;
  found->second.is_released = true;
  if (!found->second.is_moving()) entries_.erase(found);
  changed_.notify_all();
}

ProcessControl::State Parker::state(pid_t process) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(process);
  if (found == entries_.end()) return {};
  ProcessControl::State state = found->second.state;
  state.is_moving = found->second.is_moving();
  return state;
}

void Parker::move_pieces() {
  Lock lock(mutex_);
  std::optional<MoveBuffers> buffers;
  for (;;) {
    auto next = std::ranges::find_if(entries_, [](const auto& each) { return each.second.wants_out(); });
    if (next == entries_.end())
      next = std::ranges::find_if(entries_, [](const auto& each) { return each.second.wants_in(); });
    if (next == entries_.end()) {
      // A mover that is at work sees its process to the end.
      if (is_closing_) return;
      // Idle buffers would take memory from a job that needs the last of it.
      if (changed_.wait_for(lock, std::chrono::milliseconds(buffers ? 100 : 10'000)) == std::cv_status::timeout)
        buffers.reset();
      continue;
    }
    if (!buffers || !buffers->are_usable()) buffers.emplace();
    auto& [process, entry] = *next;
    take_one_step(process, entry, *buffers, lock);
    if (entry.is_released && !entry.is_moving()) entries_.erase(next);
  }
}

void Parker::take_one_step(pid_t process, Entry& entry, const MoveBuffers& buffers, Lock& lock) {
  ++entry.movers;
  if (entry.goal >= 0) {
    entry.parking ? move_out(process, entry, buffers, lock) : prepare(process, entry, lock);
  } else if (!entry.pieces_out.empty()) {
    move_in(process, entry, buffers, lock);
  } else {
    // Closing a large file takes time.
    run_unlocked(process, lock, [parking = std::move(entry.parking)]() mutable { parking.reset(); });
    entry.state.can_park_more = entry.state.obstacle.empty();
  }
  if (--entry.movers == 0 && entry.parking && entry.pieces_in.empty()) entry.state.can_park_more = false;
}

void Parker::prepare(pid_t process, Entry& entry, Lock& lock) {
  std::unique_ptr<ParkedProcess> parking;
  const std::string obstacle = run_unlocked(process, lock, [&] {
    const Abilities abilities = trials_.await(Trial::kWithDisk);
    if (!abilities.can_park()) throw Error(abilities.obstacle_to_parking);
    parking = std::make_unique<ParkedProcess>(tracer_, process, abilities.obstacle_to_disk.empty());
  });
  if (!parking) return entry.refuse(process, obstacle);
  entry.pieces_in = parking->pieces();
  entry.parking = std::move(parking);
  changed_.notify_all();
}

void Parker::move_out(pid_t process, Entry& entry, const MoveBuffers& buffers, Lock& lock) {
  ParkedProcess::Piece piece{entry.pieces_in.back()};
  entry.pieces_in.pop_back();
  const auto at_most = static_cast<Bytes>(piece.place.range.size());
  entry.leaving += at_most;
  const std::string obstacle = run_unlocked(process, lock, [&] { entry.parking->move_out(piece, buffers); });
  entry.leaving -= at_most;
  entry.state.parked += piece.size;
  if (!obstacle.empty()) {
    entry.refuse(process, obstacle);
  } else if (piece.is_changed() && piece.size == 0 && at_most == Mapping::kPieceSize) {
    // Other pieces may still be worth keeping in memory.
    entry.state.obstacle = "no disk takes its memory, which hardly compresses";
  }
  if (piece.is_changed()) entry.pieces_out.push_back(std::move(piece));
}

void Parker::move_in(pid_t process, Entry& entry, const MoveBuffers& buffers, Lock& lock) {
  ParkedProcess::Piece piece = std::move(entry.pieces_out.back());
  entry.pieces_out.pop_back();
  const ParkableMemory::Piece place = piece.place;
  const Bytes size = piece.size;
  const std::string obstacle = run_unlocked(process, lock, [&] { entry.parking->move_in(std::move(piece), buffers); });
  entry.state.parked -= size;
  if (obstacle.empty()) {
    entry.pieces_in.push_back(place);
    entry.state.can_park_more = entry.state.obstacle.empty();
    return;
  }
  // The reason is set first, since the job may end as soon as the process is killed.
  entry.refuse(process, obstacle);
  const bool was_lost = std::exchange(entry.state.is_lost, true);
  auto rest = std::exchange(entry.pieces_out, {});
  for (const ParkedProcess::Piece& other : rest) entry.state.parked -= other.size;
  bool was_alive = false;
  run_unlocked(process, lock, [&] {
    was_alive = entry.parking->kill();
    rest.clear();
  });
  if (!was_alive && !was_lost) entry.state = {.parked = entry.state.parked, .can_park_more = false};
}

}  // namespace memninja
