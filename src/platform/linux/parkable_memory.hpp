// Finds the memory of a stopped process that can be taken away and put back without the process noticing.

#pragma once

#include <optional>
#include <vector>

#include "descriptor.hpp"
#include "remote_call.hpp"

namespace memninja {

class ParkableMemory {
 public:
  /// The largest piece. It is a multiple of a huge page, which the kernel frees only as a whole.
  static constexpr std::size_t kPieceSize = 4 << 20;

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
  [[nodiscard]] Range vdso() const { return vdso_; }
  /// Any thread may call it.
  [[nodiscard]] Pages pages_in(Range piece) const;

 private:
  bool read_mappings(pid_t process);

  Descriptor pagemap_;
  std::vector<Range> kept_;
  std::vector<Range> pieces_;
  Range vdso_;
};

}  // namespace memninja
