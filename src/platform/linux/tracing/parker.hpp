// Parks and restores processes. A few threads move memory, so that reading, compressing and writing overlap. They take
// one piece at a time, so a park can overtake a long restore.

#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "memninja/platform/process_control.hpp"
#include "parked_process.hpp"
#include "trials.hpp"

namespace memninja {

/// Any thread may call its methods, and none of them waits. A process stands still while any of its memory is out,
/// whether or not it is held.
class Parker {
 public:
  Parker(Tracer& tracer, Trials& trials) : tracer_(tracer), trials_(trials) {}
  Parker(const Parker&) = delete;
  Parker& operator=(const Parker&) = delete;
  /// Brings back whatever is parked.
  ~Parker();

  // As in `ProcessControl`.
  void park(pid_t process, Bytes total);
  void restore(pid_t process);
  void release(pid_t process);
  ProcessControl::State state(pid_t process);

 private:
  struct Entry {
    ProcessControl::State state{};
    /// While it is negative, memory moves back in.
    Bytes goal = 0;
    /// It is forgotten once its memory is back.
    bool is_released = false;
    /// How many movers work on it, and how much they may be about to park.
    int movers = 0;
    Bytes leaving = 0;
    std::unique_ptr<ParkedProcess> parking{};
    std::vector<ParkableMemory::Piece> pieces_in{};
    std::vector<ParkedProcess::Piece> pieces_out{};

    [[nodiscard]] bool wants_out() const {
      return state.can_park_more && state.parked + leaving < goal && (parking ? !pieces_in.empty() : movers == 0);
    }
    /// The last step of moving in is to let the process go.
    [[nodiscard]] bool wants_in() const { return goal < 0 && (!pieces_out.empty() || (parking && movers == 0)); }
    [[nodiscard]] bool is_moving() const { return movers > 0 || wants_out() || wants_in(); }
    void refuse(pid_t process, std::string obstacle);
  };
  using Lock = std::unique_lock<std::mutex>;

  void move_pieces();
  void take_one_step(pid_t process, Entry& entry, const MoveBuffers& buffers, Lock& lock);
  void prepare(pid_t process, Entry& entry, Lock& lock);
  static void move_out(pid_t process, Entry& entry, const MoveBuffers& buffers, Lock& lock);
  static void move_in(pid_t process, Entry& entry, const MoveBuffers& buffers, Lock& lock);

  Tracer& tracer_;
  Trials& trials_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<pid_t, Entry> entries_;
  std::vector<std::thread> movers_;
  bool is_closing_ = false;
};

}  // namespace memninja
