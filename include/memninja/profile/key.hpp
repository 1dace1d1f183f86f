// What identifies a job from one build to the next.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "memninja/toolchain/command.hpp"

namespace memninja {

/// What identifies a job from one build to the next. Every part but the name is a hash.
struct JobKey {
  /// The tool and the source file's path, without the random directories of pip and others.
  std::uint64_t place = 0;
  /// The tool and the source file's name and bytes, which find it again wherever it has moved.
  std::uint64_t content = 0;
  /// The flags that bear on memory, such as the architectures.
  std::uint64_t flags = 0;
  /// The output, which tells apart the ways in which one build compiles one file.
  std::uint64_t variant = 0;
  /// The same flags on the files of one directory.
  std::uint64_t siblings = 0;
  std::string name{};
  /// The path has lost the part that named the project, so the same place may be another project's.
  bool anonymous = false;
  /// The build directory, or the name of the package that pip unpacked.
  std::string project{};
};

struct JobDescription {
  const CommandInfo& command;
  std::string_view build_directory;
  std::string_view rule;
  std::string_view output;
  std::span<const std::string_view> inputs;
  /// The start of the source file and its size, if the command has one.
  std::string_view source_head;
  Bytes source_size;
};

JobKey make_key(const JobDescription& job);

struct StablePath {
  std::string path;
  bool anonymous = false;
};

/// What `JobKey::project` is for a build in `directory`.
std::string project_at(std::string_view directory);

/// `path` from its last random directory on, with that directory masked.
StablePath without_random_roots(std::string_view path);

}  // namespace memninja
