// Moves the memory of one held process out and back, a piece at a time. Several threads may each move a piece.

#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "memninja/base/units.hpp"
#include "packed_store.hpp"
#include "parkable_memory.hpp"
#include "remote_call.hpp"
#include "tracer.hpp"

namespace memninja {

/// The buffers of one thread that moves pieces.
struct MoveBuffers {
  MoveBuffers();
  [[nodiscard]] bool are_usable() const { return plain.data() != nullptr && packed.data() != nullptr; }

  PageBuffer plain;
  PageBuffer packed;
};

class ParkedProcess {
 public:
  /// A piece that is out of the process.
  struct Piece {
    /// Pages that were compressed together.
    struct Chunk {
      std::vector<Range> pages;
      int size = 0;
      int packed_size = 0;
    };
    Range range{};
    Bytes size = 0;
    std::vector<Chunk> chunks{};
    PackedStore::Block block{};
  };

  /// Waits for all threads of the held `process` to stop. From then on, it dies if the tracer does. Returns null if it
  /// cannot be parked safely.
  static std::unique_ptr<ParkedProcess> prepare(Tracer& tracer, pid_t process);
  ParkedProcess(pid_t process, pid_t thread, RemoteCaller caller, ParkableMemory memory)
      : process_(process), thread_(thread), caller_(std::move(caller)), memory_(std::move(memory)) {}

  [[nodiscard]] const std::vector<Range>& pieces() const { return memory_.pieces(); }

  /// Fills `piece`, whose size stays 0 if nothing was saved. Returns false if further pieces would fail too; the
  /// piece must be moved back in even then.
  bool move_out(Piece& piece, const MoveBuffers& buffers);
  /// If it returns false, the process has lost memory and must not run again.
  bool move_in(const Piece& piece, const MoveBuffers& buffers);

 private:
  pid_t process_;
  /// The thread that makes the calls.
  pid_t thread_;
  std::mutex caller_mutex_;
  RemoteCaller caller_;
  ParkableMemory memory_;
  PackedStore store_;
};

}  // namespace memninja
