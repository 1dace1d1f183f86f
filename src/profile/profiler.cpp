// Says what to expect of a command, and remembers what it took.

#include "memninja/profile/profiler.hpp"

#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/system.hpp"
#include "memninja/profile/exchange.hpp"

namespace memninja {

namespace {

/// Enough of a source file to tell it from others of the same name and size.
constexpr std::size_t kSourceHeadSize = 4096;
/// A command that stays under both has nothing to teach the next build.
constexpr Seconds kTrivialDuration = 0.25;
constexpr Bytes kTrivialPeak = 8 * kMiB;

std::vector<Profile> read_seed(const std::optional<std::string>& path) {
  try {
    return path ? read_profile_file(real_disk(), *path) : std::vector<Profile>();
  } catch (const Error& error) {
    report_warning(text("MEMNINJA_PROFILES is ignored: {}", error.what()));
    return {};
  }
}

}  // namespace

std::string ProfiledCommand::name() const { return printable(key.name); }

Profiler::Profiler(const std::optional<std::string>& seed_path)
    : estimator_(ProfileStore::default_path(), read_seed(seed_path)) {}

// Distributions put links named `c++` to ccache first on PATH.
void Profiler::look_for_cache(CommandInfo& command) {
  if (!command.is_compiler() || command.cached) return;
  const auto [known, is_new] = links_to_caches_.try_emplace(command.program);
  if (is_new) known->second = is_compiler_cache(file_name(resolve_program(command.program)));
  command.cached = known->second;
}

ProfiledCommand Profiler::describe(CommandInfo command, const Context& context) {
  const bool is_readable = !command.source.empty() && context.has_source_yet;
  const FileHead head =
      is_readable ? read_file_head(join_path(context.directory, command.source), kSourceHeadSize) : FileHead{};
  JobKey key =
      make_key({command, context.directory, context.rule, context.output, context.inputs, head.bytes, head.size});
  const Bytes guess = first_guess(command, head.size);
  return {std::move(command), std::move(key), guess};
}

JobSpec Profiler::specify(ProfiledCommand& profiled, bool with_history) {
  const CommandInfo& command = profiled.command;
  JobSpec spec{.job_class = command.is_compiler() ? JobClass::kCompiler : JobClass::kCommand,
               .family = families_.try_emplace(command.family(), FamilyId::at(families_.size())).first->second,
               .estimate = with_history ? estimator_.estimate(profiled.key, profiled.first_guess)
                                        : Estimate{.curve = {0, {profiled.first_guess}}},
               .is_plain = command.is_plain(),
               .spare_width = command.spare_width()};
  profiled.is_known = spec.estimate.basis == Basis::kMeasured;
  return spec;
}

void Profiler::learn(const ProfiledCommand& profiled, Observation run, Outcome outcome) {
  const bool is_trivial = !profiled.command.is_compiler() && !profiled.is_known &&
                          run.curve.duration < kTrivialDuration && run.curve.peak() < kTrivialPeak;
  run.complete = outcome == Outcome::kSucceeded;
  // A real error may come at any point, so such a run says nothing. Nor does a hit in a compiler cache.
  if (is_trivial || (!run.complete && (!is_for_lack_of_memory(outcome) || run.curve.peak() == 0))) return;
  if (!run.complete) run.stages.clear();
  estimator_.record(profiled.key, std::move(run));
}

}  // namespace memninja
