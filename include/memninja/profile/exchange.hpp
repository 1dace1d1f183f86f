// Profiles as a JSON file, for other machines.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "memninja/platform/disk.hpp"
#include "memninja/profile/store.hpp"

namespace memninja {

/// Profiles as JSON, for another machine.
std::string profiles_to_json(const std::vector<Profile>& profiles);

/// Reads a file that `profiles_to_json` wrote. It is not trusted: anything else throws an error that names `path`.
std::vector<Profile> read_profile_file(Disk& disk, const std::string& path);

}  // namespace memninja
