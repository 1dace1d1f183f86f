// How much memory the system really has left, under every limit that this process is subject to.

#pragma once

#include <memory>
#include <string>

#include "memninja/base/machine_facts.hpp"

namespace memninja {

class SystemMemory {
 public:
  virtual ~SystemMemory() = default;

  /// The result is valid until the next call.
  virtual const MemoryReading& read(Seconds now) = 0;
  /// Says how many processes the jobs have. Not every system reports what the kernel itself holds for them.
  virtual void set_process_count(std::size_t count) = 0;
  /// How many processes the kernel has killed for memory, in this container or else on the machine.
  [[nodiscard]] virtual long long count_kills() const = 0;
};

/// `root` is put before the path of every system file, so that tests can supply their own.
std::unique_ptr<SystemMemory> make_system_memory(std::string root = "");

}  // namespace memninja
