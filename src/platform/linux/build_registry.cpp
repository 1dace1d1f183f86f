#include "memninja/platform/build_registry.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "memninja/base/diagnostics.hpp"
#include "memninja/platform/private_files.hpp"

namespace memninja {

namespace {

constexpr long kLedgerSlots = 1024;
constexpr long kDecisionLock = kLedgerSlots;
/// A build that is stopped while it holds the lock must not stop the others.
constexpr int kLockAttempts = 20;
constexpr useconds_t kLockRetryMicroseconds = 200;

}  // namespace

BuildRegistry::BuildRegistry() {
  // Not a place that a variable names: builds that do not share an environment must still meet.
  auto directory = private_directory_in("/dev/shm");
  if (!directory) directory = private_directory_in("/tmp");
  if (!directory) return;
  // Process ids mean something only within their namespace.
  struct stat ids {};
  ::stat("/proc/self/ns/pid", &ids);
  file_ = Descriptor(text("{}/builds-v1-{}", *directory, ids.st_ino), O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
  for (long slot = 0; file_ && slot < kLedgerSlots && slot_ < 0; ++slot) {
    if (file_.try_lock(slot, true)) slot_ = slot;
  }
  publish({});
}

BuildRegistry::~BuildRegistry() {
  if (slot_ < 0) return;
  const RegistryEntry vacant;
  if (::pwrite(file_.get(), &vacant, sizeof vacant, slot_ * static_cast<long>(sizeof vacant)) < 0)
    diagnose("the ledger was not cleared");
}

const std::vector<RegistryEntry>& BuildRegistry::consult() {
  for (int attempt = 0; slot_ >= 0 && attempt < kLockAttempts && !file_.try_lock(kDecisionLock, true); ++attempt)
    ::usleep(kLockRetryMicroseconds);
  return peers();
}

const std::vector<RegistryEntry>& BuildRegistry::peers() {
  peers_.clear();
  if (slot_ < 0) return peers_;
  const std::string content = file_.read_from_start();
  for (long slot = 0; (slot + 1) * sizeof(RegistryEntry) <= content.size(); ++slot) {
    RegistryEntry entry;
    std::memcpy(&entry, content.data() + slot * sizeof entry, sizeof entry);
    if (slot != slot_ && entry.process != 0 && file_.is_locked_elsewhere(slot)) peers_.push_back(entry);
  }
  return peers_;
}

void BuildRegistry::publish(RegistryEntry entry) {
  if (slot_ < 0) return;
  static const pid_t self = ::getpid();
  entry.process = self;
  if (::pwrite(file_.get(), &entry, sizeof entry, slot_ * static_cast<long>(sizeof entry)) < 0)
    diagnose("the ledger was not written");
  file_.unlock(kDecisionLock);
}

}  // namespace memninja
