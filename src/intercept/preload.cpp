// `memninja-run` has this library loaded into every program below it. If that program is ninja, however it was found,
// it becomes memninja. It uses only the oldest parts of the C library, so that it loads into any program.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace {

bool is_one_of(const char* name, std::initializer_list<const char*> names) {
  bool found = false;
  for (const char* each : names) found = found || std::strcmp(name, each) == 0;
  return found;
}

/// Leaves an empty file, from which `memninja-run` can tell why no ninja build was seen.
void note_sighting(const char* file) {
  const char* folder = std::getenv("MEMNINJA_RUN_FOLDER");
  std::array<char, PATH_MAX> path;
  if (folder == nullptr || std::snprintf(path.data(), path.size(), "%s/%s", folder, file) >= PATH_MAX) return;
  if (const int opened = ::open(path.data(), O_WRONLY | O_CREAT | O_NOFOLLOW, 0600); opened >= 0) ::close(opened);
}

void become_memninja(char** arguments) {
  const char* memninja = std::getenv("MEMNINJA_STAND_IN");
  std::array<char, PATH_MAX> self{};
  if (memninja == nullptr || ::readlink("/proc/self/exe", self.data(), self.size() - 1) < 0) return;
  // A memninja that is linked dynamically loads this library too.
  if (std::strcmp(self.data(), memninja) != 0) ::execv(memninja, arguments);
}

// Only glibc passes the arguments to a constructor.
#ifdef __GLIBC__
__attribute__((constructor)) void intercept(int count, char** arguments) {
  if (count < 1) return;
  const char* slash = std::strrchr(arguments[0], '/');
  const char* name = slash != nullptr ? slash + 1 : arguments[0];
  if (is_one_of(name, {"ninja", "ninja-build"})) become_memninja(arguments);
  if (is_one_of(name, {"make", "gmake"})) note_sighting("saw-make");
  if (is_one_of(name, {"cc1", "cc1plus", "nvcc", "clang", "clang++"})) note_sighting("saw-compiler");
}
#endif

}  // namespace

// A program built with AddressSanitizer refuses to start behind a preloaded library unless it is told otherwise.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }
