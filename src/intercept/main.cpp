// The `main` of memninja-run.

#include "memninja/base/arguments.hpp"
#include "memninja/base/diagnostics.hpp"
#include "memninja/base/environment.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/base/version.hpp"
#include "memninja/intercept/interception.hpp"
#include "memninja/intercept/report.hpp"
#include "memninja/platform/subprocesses.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/platform/terminal.hpp"

namespace memninja {

namespace {

struct RunRequest {
  std::vector<std::string> command;
  /// The settings for the builds below.
  Variables variables;
  bool is_quiet = false;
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
  bool wants_version = false;
  Arguments arguments("memninja-run",
                      "Runs a command so that its compilers do not run out of memory:\n  memninja-run "
                      "[OPTIONS] pip install flash-attn");
  arguments.option("--memory", "SIZE", memory, "Use at most this much, such as 8G or 75% (MEMNINJA_MEMORY)");
  arguments.option("-j,--jobs", "N", jobs, "Run at most this many jobs in each build (MEMNINJA_JOBS)");
  arguments.flag("--quiet", request.is_quiet, "Say nothing unless something is compiled");
  arguments.flag("--version", wants_version, "Print the version");
  if (!arguments.parse(words.first(own))) return std::nullopt;
  if (wants_version) {
    print(text("{}\n", kVersionLine));
    return std::nullopt;
  }
  const auto command = words.subspan(own < words.size() && words[own] == "--" ? own + 1 : own);
  request.command = {command.begin(), command.end()};
  if (command.empty()) fail("expected a command, as in 'memninja-run pip install flash-attn'");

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
  // Builds run in other directories.
  if (const auto profiles = setting("MEMNINJA_PROFILES"))
    request.variables["MEMNINJA_PROFILES"] = join_path(current_directory(), *profiles);
  return request;
}

/// Returns nothing if there is no place to work in. That must not keep the command from running.
std::optional<RunFolder> make_folder(Variables& variables) {
  // The variable also tells the hook for Python that memninja-run is there.
  variables[RunFolder::kVariable] = "";
  try {
    RunFolder folder = RunFolder::create();
    variables[RunFolder::kVariable] = folder.path();
    return folder;
  } catch (const Error& error) {
    report_warning(text("there will be no log: {}", error.what()));
    return std::nullopt;
  }
}

/// Without the swap, the real ninja's compilers are still governed like any others.
void replace_ninja(Variables& variables) {
  try {
    Interception interception = prepare_interception();
    if (!interception.trouble.empty())
      diagnose("a ninja that is not found through PATH is not replaced: {}", interception.trouble);
    variables.merge(interception.variables);
  } catch (const Error& error) {
    diagnose("ninja is not replaced: {}", error.what());
  }
}

std::optional<std::string> value_of(const Variables& variables, const char* name) {
  const auto found = variables.find(name);
  return found != variables.end() ? found->second : setting(name);
}

/// Packages guess low job counts for fear of the very thing that parking prevents.
void allow_more_work(Variables& variables) {
  const auto jobs = value_of(variables, "MEMNINJA_JOBS");
  const int most_jobs = std::min(usable_cores(), jobs ? parse_job_count(*jobs, "MEMNINJA_JOBS") : INT32_MAX);
  if (!setting("MAX_JOBS")) variables["MAX_JOBS"] = std::to_string(most_jobs);
  variables["MEMNINJA_WIDEN_NVCC"] = "1";
}

/// Returns when everything that was held has been released.
ForegroundCommand run_governed(RunRequest request) {
  Variables& variables = request.variables;
  std::optional<RunFolder> folder = make_folder(variables);
  replace_ninja(variables);
  const auto memory = value_of(variables, "MEMNINJA_MEMORY");
  CompileWatcher compiles(folder ? &*folder : nullptr,
                          memory ? std::optional(MemoryCap::from_variable(*memory)) : std::nullopt,
                          value_of(variables, "MEMNINJA_PROFILES"));
  if (compiles.can_park()) allow_more_work(variables);

  RunReport report(folder ? &*folder : nullptr, compiles, request.is_quiet);
  ForegroundCommand command(request.command, variables);
  if (!command.has_started()) return command;
  fail_writes_past_size_limit();
  command.wait([&] {
    compiles.keep_watching();
    report.follow();
  });
  compiles.stop(command.was_interrupted());
  using Ending = RunReport::Ending;
  report.conclude(command.succeeded()         ? Ending::kSucceeded
                  : command.was_interrupted() ? Ending::kInterrupted
                                              : Ending::kFailed);
  return command;
}

}  // namespace

}  // namespace memninja

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  memninja::serve_as_trial_process(arguments);
  if (memninja::serve_as_guardian(arguments)) return 0;
  memninja::prepare_streams();
  try {
    const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    if (auto request = memninja::read_run_request(words)) memninja::run_governed(std::move(*request)).end_likewise();
    return 0;
  } catch (const std::exception& error) {
    memninja::report_error(error.what());
    return 1;
  }
}
