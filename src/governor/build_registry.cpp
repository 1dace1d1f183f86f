// A file in which one user's builds say what they hold.

#include "memninja/governor/build_registry.hpp"

#include <cstring>

#include "memninja/base/diagnostics.hpp"

namespace memninja {

namespace {
constexpr std::size_t kRegistrySlots = 1024;
}

BuildRegistry::BuildRegistry(std::unique_ptr<SharedFile> file, ProcessId self) : file_(std::move(file)), self_(self) {
  while (file_ && !file_->try_lock(slot_)) {
    if (++slot_ == kRegistrySlots) file_.reset();
  }
  publish({});
}

std::vector<RegistryEntry> BuildRegistry::other_builds() const {
  std::vector<RegistryEntry> others;
  const std::string content = file_ ? file_->read_all() : "";
  for (std::size_t slot = 0; (slot + 1) * sizeof(RegistryEntry) <= content.size(); ++slot) {
    RegistryEntry entry;
    std::memcpy(&entry, content.data() + slot * sizeof entry, sizeof entry);
    if (slot != slot_ && entry.process != 0 && file_->lock_state(slot) == SharedFile::Lock::kHeldElsewhere)
      others.push_back(entry);
  }
  return others;
}

void BuildRegistry::publish(RegistryEntry entry) {
  entry.process = self_.value;
  write(entry);
}

void BuildRegistry::write(const RegistryEntry& entry) {
  if (file_ && file_->write_at(slot_ * sizeof entry, {reinterpret_cast<const char*>(&entry), sizeof entry}))
    diagnose("the registry of builds was not written");
}

}  // namespace memninja
