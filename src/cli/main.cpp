// The `main` of memninja.

#include <cstdlib>

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/cli/request.hpp"
#include "memninja/engine/invocation.hpp"
#include "memninja/platform/process_control.hpp"
#include "memninja/platform/subprocesses.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/platform/terminal.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

namespace {

/// Freeing a large graph piece by piece takes a tenth of a no-op build.
[[noreturn]] void leave(int exit_code) {
  flush_stdout();
  std::_Exit(exit_code);
}

[[noreturn]] void build(const Request& request, RunFolder* folder) {
  Invocation build(real_disk(), request.manifest, request.options, folder);
  const int exit_code = build.run(request.operands);
  if (request.wants_statistics) print(build.statistics());
  leave(exit_code);
}

/// CMake hands its build tool a Makefile when `-G Ninja` was forgotten.
void hint_at_makefile(const std::string& manifest) {
  const bool is_makefile =
      is_one_of(lower_case(file_name(manifest)), {"makefile", "gnumakefile"}) || manifest.ends_with(".mk");
  const bool has_only_makefile =
      manifest == "build.ninja" && real_disk().identity(manifest).id == 0 && real_disk().identity("Makefile").id != 0;
  if (!is_makefile && !has_only_makefile) return;
  report_aside(text(
      "{} a Makefile, and memninja reads only ninja files. With CMake, configure a new build directory with -G Ninja.",
      is_makefile ? "that is" : "this directory has"));
}

[[noreturn]] void serve(Request& request) {
  std::optional<RunFolder> folder = RunFolder::enclosing();
  // This build decides for itself which nvcc jobs to widen.
  remove_variable("MEMNINJA_WIDEN_NVCC");
  if (request.exit_code) leave(*request.exit_code);

  if (request.directory && request.tool != "list") {
    if (!request.tool && request.options.verbosity != Verbosity::kQuiet)
      report_notice(text("Entering directory `{}'", *request.directory));
    change_directory(*request.directory);
  }
  if (!request.tool) build(request, folder ? &*folder : nullptr);
  ToolCall call(*request.tool, real_disk(), request.manifest, request.options, request.operands);
  const int exit_code = run_tool(*request.tool, call);
  if (!flush_stdout()) fail("cannot write to standard output");
  leave(exit_code);
}

int run(std::span<const std::string> arguments) {
  if (arguments.empty()) return 1;
  serve_as_trial_process(arguments);
  if (const auto journal = serve_as_guardian(arguments)) {
    Journal::recover_as_guardian(*journal);
    return 0;
  }
  prepare_streams();
  set_program_path(arguments[0]);
  fail_writes_past_size_limit();
  std::string manifest;
  try {
    Request request = read_request(arguments.subspan(1));
    manifest = request.manifest;
    serve(request);
  } catch (const Error& error) {
    report(error);
    hint_at_makefile(manifest);
  } catch (const std::bad_alloc&) {
    report_error("memninja itself ran out of memory");
  } catch (const std::exception& error) {
    report_error(error.what());
  }
  return 1;
}

}  // namespace

}  // namespace memninja

int main(int argc, char** argv) { return memninja::run(std::vector<std::string>(argv, argv + argc)); }
