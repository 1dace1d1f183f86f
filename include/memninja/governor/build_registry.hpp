// A file in which one user's builds say what they hold, so that they can share memory with no daemon. Each build locks
// its own entry, so the entry of a dead build stops counting at once.

#pragma once

#include <memory>
#include <vector>

#include "memninja/platform/shared_file.hpp"
#include "memninja/sched/budget.hpp"

namespace memninja {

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
