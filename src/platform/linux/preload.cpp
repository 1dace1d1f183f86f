// `memninja-run` has this library loaded into every program below it. If that program is ninja, however it was found,
// it becomes memninja. If it is nvcc, it is told to compile its architectures side by side. The library uses only the
// oldest parts of the C library, so that it loads into any program.
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

// It is null under another C library, such as musl.
extern "C" __attribute__((weak)) const char* gnu_get_libc_version();

namespace {

bool starts_with(const char* word, const char* prefix) { return std::strncmp(word, prefix, std::strlen(prefix)) == 0; }

void become_memninja(char** arguments) {
  const char* memninja = std::getenv("MEMNINJA_STAND_IN");
  std::array<char, PATH_MAX> self{};
  if (memninja == nullptr || ::readlink("/proc/self/exe", self.data(), self.size() - 1) < 0) return;
  // A memninja that is linked dynamically loads this library too.
  if (std::strcmp(self.data(), memninja) != 0) ::execv(memninja, arguments);
}

/// It errs on the side of leaving nvcc alone, since a second `--threads` would cause a warning.
void widen_nvcc(char** arguments) {
  const char* appended = std::getenv("NVCC_APPEND_FLAGS");
  if (std::getenv("MEMNINJA_WIDEN_NVCC") == nullptr || (appended != nullptr && std::strstr(appended, "-t") != nullptr))
    return;
  int architectures = 0;
  for (; *arguments != nullptr; ++arguments) {
    const char* word = *arguments;
    if (starts_with(word, "-t") || starts_with(word, "--threads") || starts_with(word, "--options-file") ||
        starts_with(word, "-optf"))
      return;
    architectures += std::strstr(word, "arch=compute_") != nullptr ? 1 : 0;
  }
  if (architectures > 1) ::setenv("NVCC_PREPEND_FLAGS", "--threads 0", 0);
}

__attribute__((constructor)) void intercept(int count, char** arguments) {
  // Only glibc passes the arguments to a constructor. Elsewhere these two are whatever the registers held.
  if (gnu_get_libc_version == nullptr || count < 1) return;
  const char* slash = std::strrchr(arguments[0], '/');
  const char* name = slash != nullptr ? slash + 1 : arguments[0];
  if (std::strcmp(name, "ninja") == 0 || std::strcmp(name, "ninja-build") == 0) become_memninja(arguments);
  if (std::strcmp(name, "nvcc") == 0) widen_nvcc(arguments);
}

}  // namespace

// A program built with AddressSanitizer refuses to start behind a preloaded library unless it is told otherwise.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }
