// Puts memninja in ninja's place through PATH. Windows has no way to load a library into every program, so the hook for
// Python does the rest: it finds the stand-in by MEMNINJA_STAND_IN.

#include "memninja/intercept/interception.hpp"

#include "memninja/base/path.hpp"
#include "memninja/intercept/stand_in.hpp"
#include "memninja/platform/private_files.hpp"

namespace memninja {

Interception prepare_interception() {
  Interception result{{}, "there is no private directory to work in"};
  for (const std::string& place : private_places(data_directory())) {
    try {
      const std::string directory = with_backslashes(install_stand_in(place) + "/bin");
      const std::string stand_in = directory + "\\ninja.exe";
      // meson obeys NINJA. MSBuild would hand the work to nodes that earlier builds have left, which are not watched.
      return {{{"MEMNINJA_STAND_IN", stand_in},
               {"MSBUILDDISABLENODEREUSE", "1"},
               {"NINJA", stand_in},
               {"PATH", extended_list("PATH", directory, true)}},
              "Windows does not preload libraries"};
    } catch (const std::exception& error) {
      result.trouble = error.what();
    }
  }
  return result;
}

}  // namespace memninja
