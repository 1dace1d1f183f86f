// The memory of one process that runs with a part of it in a file.
//
// Pages are copied to the file, which is then mapped privately in their place. The kernel can drop them and read them
// back. A page that the process writes to becomes anonymous again, until it is moved out once more.

#pragma once

#include <map>
#include <span>

#include "paging_file.hpp"
#include "stopped_process.hpp"

namespace memninja {

/// It is for one thread. On failure, its methods throw an `Error` with the reason.
class PagedMemory {
 public:
  /// A thread that is ready for remote calls.
  struct Stopped {
    pid_t process = 0;
    pid_t thread = 0;
    /// No other process maps the file, so its content may change.
    bool has_file_to_itself = false;
    /// It stands only because its call has been intercepted, while other threads run.
    bool is_intercepted = false;
  };

  PagedMemory(PagingFile& file, RemoteCaller caller) : file_(&file), caller_(caller) {}
  [[nodiscard]] PagedMemory for_fork() const {
    PagedMemory copy = *this;
    copy.paged_.reset();
    return copy;
  }

  /// Frees about `amount`, but none of `kept`. All threads must be stopped.
  void move_out(const Stopped& stopped, Bytes amount, Range kept);
  /// After a failure of that: whether the process may no longer be as it should, so that it must not run again.
  [[nodiscard]] bool may_be_damaged() const { return may_be_damaged_; }
  [[nodiscard]] bool has_moved_any() const { return moved_in_all_ > 0; }
  /// The part of the file that has no anonymous copy, as of the last move.
  [[nodiscard]] Bytes moved() const { return moved_; }

  /// Whether a call must go through `carry_out`. So must a `brk` that shrinks the heap.
  static bool could_show_file(const SystemCall& call);
  /// Does what the call would do to anonymous memory, and returns its result. After a failure the process must not run.
  long carry_out(const Stopped& stopped, const SystemCall& call);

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
    /// The pages of which a sample is compared after the move, and that sample; nothing if the piece must stay.
    std::vector<Range> sampled{};
    std::optional<std::uint64_t> sample{};
  };

  /// The pieces that have anonymous pages, the best to move first.
  std::vector<Piece> find_pieces(pid_t thread, const std::vector<Mapping>& mappings, Range kept);
  void save(const Stopped& stopped, const ProcessMemory& memory, Piece& piece);
  void drop(const Stopped& stopped, const ProcessMemory& memory, std::span<const Piece> pieces, long remote_file);
  void move_pieces(const Stopped& stopped, const ProcessMemory& memory, std::span<Piece> pieces, long remote_file);

  [[nodiscard]] long call_in(const Stopped& stopped, const SystemCall& call) const {
    return caller_.results_of(stopped.process, stopped.thread, {call}, stopped.is_intercepted).front();
  }
  /// The mappings of the file that overlap `range`.
  std::span<const Mapping> paged_in(pid_t thread, Range range);
  long discard(const Stopped& stopped, const SystemCall& call);
  [[nodiscard]] long remap(const Stopped& stopped, const SystemCall& call) const;
  [[nodiscard]] long map_zeros(const Stopped& stopped, Range range, int protection, int flags) const;

  PagingFile* file_;
  RemoteCaller caller_;
  /// The mappings of the file; nothing if they may have changed since they were read.
  std::optional<std::vector<Mapping>> paged_;
  /// How much had been moved out in all when a piece was first seen with anonymous pages, by the piece's start.
  std::map<std::uint64_t, Bytes> seen_at_;
  Bytes moved_in_all_ = 0;
  Bytes moved_ = 0;
  bool may_be_damaged_ = false;
};

}  // namespace memninja
