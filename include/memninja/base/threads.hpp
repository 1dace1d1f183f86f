// Starts threads on a system that may have no room for another.

#pragma once

#include <system_error>

#include "memninja/base/diagnostics.hpp"

namespace memninja {

/// Calls `start`, which makes a thread, and returns whether that worked.
template <class Start>
bool try_to_start_thread(Start&& start) {
  try {
    start();
    return true;
  } catch (const std::system_error& error) {
    diagnose("no room for another thread: {}", error.what());
    return false;
  }
}

}  // namespace memninja
