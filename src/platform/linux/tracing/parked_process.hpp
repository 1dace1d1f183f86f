// Moves the memory of one process out and back, a piece at a time. Several threads may each move a piece.

#pragma once

#include <vector>

#include "memninja/base/units.hpp"
#include "packed_store.hpp"
#include "parkable_memory.hpp"
#include "stopped_process.hpp"

namespace memninja {

/// The buffers of one thread that moves pieces.
struct MoveBuffers {
  MoveBuffers();
  [[nodiscard]] bool are_usable() const { return plain.data() != nullptr && packed.data() != nullptr; }

  PageBuffer plain;
  PageBuffer packed;
};

/// The process stands still for as long as this lives. Every method throws an `Error` with the reason on failure.
class ParkedProcess {
 public:
  struct Piece {
    /// Pages that were compressed together.
    struct Chunk {
      std::vector<Range> pages;
      int size = 0;
      int packed_size = 0;
    };

    /// Whether anything of it differs from how the process had it.
    [[nodiscard]] bool is_changed() const { return protected_span.size() > 0; }

    ParkableMemory::Piece place{};
    /// What the process has lost access to, and the access that is left.
    Range protected_span{};
    int protection = 0;
    /// The rest is set once its pages may have been dropped.
    Bytes size = 0;
    ParkableMemory::Pages pages{};
    std::vector<Chunk> chunks{};
    PackedStore::Block block{};
    std::uint64_t sample = 0;
    bool has_guards = false;
  };

  /// Without `may_use_disk`, the compressed pages stay in memory.
  ParkedProcess(Tracer& tracer, pid_t process, bool may_use_disk);

  [[nodiscard]] const std::vector<ParkableMemory::Piece>& pieces() const { return parkable_.pieces(); }

  /// If the piece `is_changed` afterwards, it must be moved back in, even after a failure.
  void move_out(Piece& piece, const MoveBuffers& buffers);
  /// After a failure, the process has lost memory and must be killed.
  void move_in(Piece piece, const MoveBuffers& buffers);
  /// Returns false if it had ended already.
  [[nodiscard]] bool kill() const { return stopped_.kill(); }

 private:
  void protect(Piece& piece, int protection);
  /// Gives each advice for each dropped range until a call fails, and returns the last result.
  [[nodiscard]] long advise(const Piece& piece, std::initializer_list<std::uint64_t> advice) const;

  StoppedProcess stopped_;
  ParkableMemory parkable_;
  ProcessMemory memory_;
  RemoteCaller caller_;
  PackedStore store_;
};

}  // namespace memninja
