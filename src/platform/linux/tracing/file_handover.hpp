// Gives a standing process a descriptor of the paging file, whatever its user and its namespaces.

#pragma once

#include <functional>

#include "paging_file.hpp"
#include "registers.hpp"

namespace memninja {

/// Makes a system call in the process, and returns the kernel's result.
using RemoteCall = std::function<long(const SystemCall&)>;

/// Returns the process's own descriptor, which is for reading only, or a negative error number. It throws only if it
/// cannot leave the process as it was.
long hand_over(const PagingFile& file, pid_t process, pid_t thread, const ProcessMemory& memory,
               const RemoteCall& call);

}  // namespace memninja
