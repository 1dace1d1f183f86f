
#include "memninja/base/arguments.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/base/version.hpp"
#include "memninja/intercept/command.hpp"
#include "memninja/intercept/interception.hpp"
#include "memninja/intercept/report.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

namespace {

struct RunRequest {
  std::vector<std::string> command;
  /// The settings for the builds below.
  Variables variables;
  bool attaches = false;
};

/// Returns nothing if it has printed all that was asked for.
std::optional<RunRequest> read_run_request(std::span<const std::string> words) {
  // The options end where the command begins.
  std::size_t own = 0;
  while (own < words.size() && words[own].starts_with('-') && words[own] != "--")
    own += is_one_of(words[own], {"--memory", "-j", "--jobs"}) ? 2 : 1;
  own = std::min(own, words.size());

  RunRequest request;
  std::string memory;
  std::string jobs;
  bool cmake_ninja = false;
  bool wants_version = false;
  Arguments arguments("memninja-run",
                      "Runs a command with memninja in the place of every ninja that it starts:\n  memninja-run "
                      "[OPTIONS] pip install flash-attn");
  arguments.option("--memory", "SIZE", memory, "Use at most this much, such as 8G or 75% (MEMNINJA_MEMORY)");
  arguments.option("-j,--jobs", "N", jobs, "Run at most this many jobs in each build (MEMNINJA_JOBS)");
  arguments.flag("--cmake-ninja", cmake_ninja, "Make Ninja CMake's default generator (MEMNINJA_CMAKE_NINJA)");
  arguments.flag("--attach", request.attaches, "Serve a running Python, as MEMNINJA=1 does");
  arguments.flag("--version", wants_version, "Print the version");
  if (!arguments.parse(words.first(own))) return std::nullopt;
  if (wants_version) {
    print(text("{}\n", kVersionLine));
    return std::nullopt;
  }
  const auto command = words.subspan(own < words.size() && words[own] == "--" ? own + 1 : own);
  request.command = {command.begin(), command.end()};
  if (command.empty() && !request.attaches) fail("expected a command, as in 'memninja-run pip install flash-attn'");

  // A mistake is better found now than under pip's traceback.
  const auto pass_on = [&](const char* option, const std::string& value, const char* variable, auto check) {
    if (arguments.has(option)) {
      check(request.variables[variable] = value, option);
    } else if (const auto inherited = setting(variable)) {
      check(*inherited, variable);
    }
  };
  pass_on("--memory", memory, "MEMNINJA_MEMORY", parse_memory_amount);
  pass_on("--jobs", jobs, "MEMNINJA_JOBS", parse_job_count);
  if (cmake_ninja || (is_switched_on("MEMNINJA_CMAKE_NINJA") && !setting("CMAKE_GENERATOR")))
    request.variables["CMAKE_GENERATOR"] = "Ninja";
  // Builds run in other directories.
  if (const auto profiles = setting("MEMNINJA_PROFILES"))
    request.variables["MEMNINJA_PROFILES"] = join_path(current_directory(), *profiles);
  return request;
}

/// To the Python that started this process, which writes a line when it is done.
void hand_over(const Variables& variables) {
  for (const auto& [name, value] : variables) print(text("{}={}{}", name, value, '\0'));
  print(std::string(1, '\0'));
  flush_stdout();
}

/// Returns nothing if there is no place to work in. That must not keep the command from running.
std::optional<RunFolder> prepare(Variables& variables) {
  try {
    RunFolder folder = RunFolder::create();
    Interception interception = prepare_interception(folder);
    if (!interception.trouble.empty())
      report_warning(text("a ninja that is not found through PATH will be missed: {}", interception.trouble));
    variables.merge(interception.variables);
    return folder;
  } catch (const Error& error) {
    report_warning(text("ninja is not replaced: {}", error.what()));
    variables[RunFolder::kVariable] = "";
    return std::nullopt;
  }
}

void serve(RunRequest request) {
  std::optional<RunFolder> folder = prepare(request.variables);
  std::optional<RunReport> report;
  if (folder) report.emplace(*folder);
  const auto follow = [&] {
    if (report) report->follow();
  };
  using Ending = RunReport::Ending;

  if (request.attaches) {
    hand_over(request.variables);
    const bool expects_build = await_line(follow) == "installer";
    if (report) report->conclude(Ending::kUnknown, expects_build);
    return;
  }
  Command command(request.command, request.variables);
  if (command.has_started()) command.wait(follow);
  const Ending ending = command.succeeded()         ? Ending::kSucceeded
                        : command.was_interrupted() ? Ending::kInterrupted
                                                    : Ending::kFailed;
  if (report) report->conclude(ending, command.has_started());
  command.end_likewise();
}

}  // namespace

}  // namespace memninja

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    if (auto request = memninja::read_run_request(words)) memninja::serve(std::move(*request));
    return 0;
  } catch (const std::exception& error) {
    memninja::report_error(error.what());
    return 1;
  }
}
