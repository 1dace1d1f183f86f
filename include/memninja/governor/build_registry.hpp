// A file in which one user's builds say what they hold, so that they can share memory with no daemon. Each build locks
// its own entry, so the entry of a dead build stops counting at once.

#pragma once

#include <array>
#include <memory>
#include <vector>

#include "memninja/base/ids.hpp"
#include "memninja/base/units.hpp"
#include "memninja/platform/shared_file.hpp"

namespace memninja {

/// What one build tells the others about itself. This is also its layout in the file.
struct RegistryEntry {
  static constexpr Seconds kNever = 1e300;

  std::int64_t process = 0;
  Seconds updated = 0;
  Bytes held = 0;
  /// How much younger builds are to leave free for it.
  Bytes growth = 0;
  /// Version 1 of the file has these two fields, which say that the build waits for nothing.
  Bytes unused_amount = 0;
  Seconds unused_time = kNever;
  /// When its oldest job that holds real memory started.
  Seconds oldest_start = kNever;
  /// The user's figure, if any, and the id under which builds share it.
  Bytes cap = 0;
  std::uint64_t cap_id = 0;
  /// The ids of the limits that it is under. The machine's is 0, like unused places.
  std::array<std::uint64_t, 7> levels{};

  [[nodiscard]] ProcessId id() const { return ProcessId::at(static_cast<std::size_t>(process)); }
};

class BuildRegistry {
 public:
  static constexpr std::string_view kFileName = "builds-v1";

  /// Without a `file`, the build is alone.
  BuildRegistry(std::unique_ptr<SharedFile> file, ProcessId self);
  BuildRegistry(const BuildRegistry&) = delete;
  BuildRegistry& operator=(const BuildRegistry&) = delete;
  ~BuildRegistry() { write({}); }

  [[nodiscard]] std::vector<RegistryEntry> other_builds() const;
  void publish(RegistryEntry entry);

 private:
  void write(const RegistryEntry& entry);

  std::unique_ptr<SharedFile> file_;
  ProcessId self_;
  std::size_t slot_ = 0;
};

}  // namespace memninja
