#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "memninja/base/units.hpp"

namespace memninja {

enum class Driver { kNone, kNvcc, kGcc, kClang, kMsvc, kLinker, kOtherCompiler };

/// What a shell command shows of the compiler or linker that it runs.
struct CommandInfo {
  Driver driver = Driver::kNone;
  /// The program as the command names it: the compiler, or else the first program.
  std::string program{};
  bool links = false;
  /// It runs through ccache or the like, so a cheap run may be only a hit.
  bool cached = false;
  /// sccache runs the compiler in its daemon, outside the job's processes.
  bool in_daemon = false;
  /// It runs through distcc or icecream.
  bool remote = false;
  /// The command lowers its own address-space limit.
  bool sets_ulimit = false;
  /// Other programs run after the compiler, as for CMake's POST_BUILD.
  bool has_later_steps = false;
  /// The source file as the command names it; empty for a link.
  std::string source{};
  /// The flags that bear on memory, in order. Paths, defines, warnings and the thread count are left out.
  std::string shape{};
  int architectures = 1;
  /// The value of `--threads`; 0 is one for each core.
  int threads = 1;
  /// Where each `--threads` value stands in the command.
  struct Place {
    std::size_t offset;
    std::size_t size;
  };
  std::vector<Place> thread_values{};
  /// `--threads` also comes from NVCC_APPEND_FLAGS or NVCC_PREPEND_FLAGS, or from a quoted word.
  bool threads_elsewhere = false;

  [[nodiscard]] bool is_compiler() const { return driver != Driver::kNone; }
  /// The same for commands that are alike enough for one's memory to say something about the other's.
  [[nodiscard]] std::string family() const;
  /// How many compilations run side by side: nvcc has one thread for each architecture at most.
  [[nodiscard]] int lanes(int cores) const;
};

/// The variables through which nvcc takes more flags.
struct NvccEnvironment {
  std::string prepended;
  std::string appended;
};

CommandInfo read_command(std::string_view command, const NvccEnvironment& nvcc = {});

/// Whether a program of this name is ccache or the like.
bool is_compiler_cache(std::string_view name);

/// `command` changed to run nvcc with `threads` threads.
std::string with_threads(std::string_view command, const CommandInfo& info, int threads);

/// A first guess at a job's peak. It is low on purpose: a young job is cheap to pause or evict, whereas a guess that
/// is too high idles a machine that has room.
Bytes first_guess(const CommandInfo& info, int lanes, Bytes source_size);

}  // namespace memninja
