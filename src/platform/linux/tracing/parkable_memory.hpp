// Finds the memory of a stopped process that can be taken away and put back without the process noticing.

#pragma once

#include <vector>

#include "mappings.hpp"

namespace memninja {

// Both throw an `Error` with the reason.

/// Checks that no other process has the same memory, and that remote calls will not get the process killed.
void check_that_it_is_alone(pid_t process);
/// Checks that no device, asynchronous I/O or other process is likely to use its pages while it is stopped.
void check_that_it_lends_no_pages(pid_t thread, const std::vector<Mapping>& mappings);

class ParkableMemory {
 public:
  /// A part of one mapping.
  struct Piece {
    Range range{};
    int protection = 0;
  };
  /// What one piece holds.
  struct Pages {
    /// The runs of pages to save.
    std::vector<Range> saved;
    /// Ranges that cover them, and no page that must stay.
    std::vector<Range> dropped;
  };

  /// `kept` stays in place. Throws if something else than the process's own threads may use its memory.
  ParkableMemory(pid_t thread, Range kept);

  /// Its private mappings that have written pages, cut into pieces. Those of files, which hold least, come first.
  [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }
  /// Any thread may call it.
  [[nodiscard]] Pages pages_in(Range piece) const;

 private:
  PageMap page_map_;
  std::vector<Piece> pieces_;
};

}  // namespace memninja
