// What identifies a job from one build to the next.

#include "memninja/profile/key.hpp"

#include "memninja/base/format.hpp"
#include "memninja/base/hash.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

/// Less than this says nothing about which file it is.
constexpr Bytes kTellingSize = 16;

bool is_random_directory(std::string_view name) {
  if (starts_with_any(name, {"pip-install-", "pip-wheel-", "pip-download-", "pip-req-build-", "pip-build-env-",
                             "build-env-", "build-via-sdist-", ".mesonpy-", "TryCompile-", "cmTC_"}))
    return true;
  // Python's tempfile, mktemp, and the crate that uv uses.
  return (name.starts_with("tmp") && name.size() == 11) || (name.starts_with("tmp.") && name.size() == 14) ||
         (name.starts_with(".tmp") && name.size() == 10);
}

/// pip unpacks `demo` into `demo_` and 32 hex digits.
std::string_view package_of(std::string_view name) {
  constexpr std::size_t kSuffix = 33;
  const bool has_suffix = name.size() > kSuffix && name.find_last_not_of("0123456789abcdef") == name.size() - kSuffix &&
                          name[name.size() - kSuffix] == '_';
  return has_suffix ? name.substr(0, name.size() - kSuffix) : std::string_view();
}

}  // namespace

StablePath without_random_roots(std::string_view path) {
  StablePath stable;
  bool in_uv_cache = false;
  const auto names = split(path, "/");
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (const std::string_view package = package_of(names[i]); !package.empty()) {
      stable = {text("*/{}/", package)};
    } else if (is_random_directory(names[i])) {
      stable = {"*/", true};
    } else if (names[i].starts_with("sdists-v")) {
      stable = {"*/"};
      in_uv_cache = true;
    } else if (in_uv_cache && i + 1 < names.size() && names[i + 1] == "src") {
      in_uv_cache = false;
    } else {
      stable.path.append(names[i]).append("/");
    }
  }
  if (!stable.path.empty()) stable.path.pop_back();
  return stable;
}

std::string project_at(std::string_view directory) {
  const StablePath stable = without_random_roots(directory);
  if (!stable.path.starts_with('*')) return std::string(directory);
  if (stable.anonymous) return "(temporary directories)";
  // uv's cache has the name of the index before that of the package.
  const auto names = split(stable.path, "/");
  return std::string(names[std::min<std::size_t>(contains(directory, "/sdists-v") ? 2 : 1, names.size() - 1)]);
}

JobKey make_key(const JobDescription& job) {
  const CommandInfo& command = job.command;
  const bool has_source = !command.source.empty();
  const std::string_view subject = has_source ? std::string_view(command.source) : job.output;
  const StablePath place = without_random_roots(canonical_path(join_path(job.build_directory, subject)));
  const std::string_view tool = file_name(command.program);

  std::string content = text("{}\n{}\n{}\n", tool, file_name(subject), job.source_size);
  if (has_source) {
    content += job.source_size >= kTellingSize ? job.source_head : place.path;
  } else {
    for (const std::string_view input : job.inputs) content.append(file_name(input)).append("\n");
  }
  std::string_view output = job.output;
  if (output.starts_with(job.build_directory)) output.remove_prefix(job.build_directory.size());

  const std::uint64_t flags =
      rapid_hash(text("{}\n{}\n{}\n{}\n{}", tool, command.is_compiler() ? command.shape : job.rule,
                      command.architectures, command.links, command.remote));
  return {.place = rapid_hash(text("{}\n{}", tool, place.path)),
          .content = rapid_hash(content),
          .flags = flags,
          .variant = rapid_hash(without_random_roots(output).path),
          .siblings = rapid_hash(text("{}\n{}", flags, parent_path(place.path))),
          .name = std::string(file_name(subject)),
          .anonymous = place.anonymous,
          .project = project_at(job.build_directory)};
}

}  // namespace memninja
