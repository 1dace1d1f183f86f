// Finds the memory of a stopped process that can be taken away and put back without the process noticing.

#pragma once

#include <optional>
#include <vector>

#include "mappings.hpp"

namespace memninja {

/// Whether a device, asynchronous I/O or userfaultfd may use the process's pages while it is stopped.
bool lends_pages(pid_t process, const std::vector<Mapping>& mappings);
/// Whether the stopped process can make remote calls, and has its memory to itself.
bool is_safe_to_move(pid_t process);

class ParkableMemory {
 public:
  /// What one piece holds.
  struct Pages {
    /// The runs of pages to save.
    std::vector<Range> saved;
    /// Ranges that cover them, and no page that must stay.
    std::vector<Range> dropped;
  };

  /// Returns nothing if something else than the process's own threads may use its memory. `kept` stays in place.
  static std::optional<ParkableMemory> find(pid_t process, std::vector<Range> kept);

  /// Its private, writable and anonymous mappings, cut into pieces.
  [[nodiscard]] const std::vector<Range>& pieces() const { return pieces_; }
  /// Any thread may call it.
  [[nodiscard]] Pages pages_in(Range piece) const;

 private:
  ParkableMemory(pid_t process, std::vector<Range> kept) : page_map_(process), kept_(std::move(kept)) {}

  PageMap page_map_;
  std::vector<Range> kept_;
  std::vector<Range> pieces_;
};

}  // namespace memninja
