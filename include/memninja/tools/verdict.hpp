// Says in words what held a build back.

#pragma once

#include "memninja/record/record.hpp"

namespace memninja {

/// Two sentences: what decided the build's time, and what twice the memory would gain.
std::string verdict_on(const BuildRecord& record);

}  // namespace memninja
