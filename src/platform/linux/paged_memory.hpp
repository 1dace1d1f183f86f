// The memory of one process that runs with a part of it in a file.
//
// Pages are copied to the file, which is then mapped privately in their place. The kernel can drop them and read them
// back. A page that the process writes to becomes anonymous again, until it is moved out once more.

#pragma once

#include <map>

#include "paging_file.hpp"
#include "remote_call.hpp"

namespace memninja {

/// All methods are for the thread that traces the process. A fork of the process gets a copy of this object.
class PagedMemory {
 public:
  /// A thread that is ready for remote calls.
  struct Stopped {
    pid_t thread = 0;
    /// No other process maps the file, so its content may change.
    bool has_file_to_itself = false;
  };

  enum class Result {
    kMoved,
    kCannotMove,
    kDiskFull,
    /// Its memory is no longer what it should be, so it must not run again.
    kDamaged,
  };

  PagedMemory(PagingFile& file, RemoteCaller caller) : file_(&file), caller_(std::move(caller)) {}

  /// Frees about `amount`, but none of `kept`. All threads must be stopped.
  Result move_out(const Stopped& stopped, Bytes amount, const std::vector<Range>& kept);
  /// The part of the file that has no anonymous copy, as of the last move.
  [[nodiscard]] Bytes moved() const { return moved_; }

  /// For a fork, since another thread may have changed the mappings before it was reported. Returns false on failure.
  bool reread_mappings(pid_t thread) {
    is_stale_ = true;
    return refresh(thread);
  }

  /// Whether a call that the process is about to make must go through `carry_out`, because the file would show.
  bool intercepts(const SystemCall& call);
  /// Does what the call would do to anonymous memory. Returns its result, or nothing if the memory is damaged.
  std::optional<long> carry_out(const Stopped& stopped, const SystemCall& call);

 private:
  struct Piece {
    Range range;
    /// Its anonymous pages.
    std::vector<Range> runs{};
    Bytes size = 0;
    std::optional<off_t> offset{};
    /// It is to be mapped to `offset`, where it is not yet.
    bool is_new = false;
    /// Least for the piece that has gone longest without being moved out.
    std::pair<Bytes, std::int64_t> age_order{};
  };

  /// The pieces that have anonymous pages, the best to move first.
  std::vector<Piece> find_pieces(pid_t thread, const std::vector<Mapping>& mappings, const std::vector<Range>& kept);
  bool save(const Stopped& stopped, Piece& piece);
  Result move_pieces(const Stopped& stopped, std::span<Piece> pieces, long remote_file);
  /// Returns the process's own descriptor, or a negative number.
  [[nodiscard]] long open_file_in(pid_t thread) const;

  /// Returns false if the mappings cannot be read.
  bool refresh(pid_t thread);
  [[nodiscard]] std::span<const Mapping> paged_in(Range range) const;
  std::optional<long> discard(const Stopped& stopped, const SystemCall& call);
  std::optional<long> remap(pid_t thread, const SystemCall& call);
  [[nodiscard]] long map_zeros(pid_t thread, Range range, int protection, int flags) const;

  PagingFile* file_;
  RemoteCaller caller_;
  /// The mappings of the file. While they are stale, they cover all real ones and perhaps more.
  std::vector<Mapping> paged_;
  bool is_stale_ = false;
  /// The last end of the heap that the process asked for.
  std::uint64_t heap_end_ = UINT64_MAX;
  /// How much had been moved out in all when a piece was first seen with anonymous pages, by the piece's start.
  std::map<std::uint64_t, Bytes> seen_at_;
  Bytes moved_in_all_ = 0;
  Bytes moved_ = 0;
};

}  // namespace memninja
