// Finds, classifies and measures the processes of each running job.

#include "memninja/governor/tree_sampler.hpp"

#include <set>
#include <utility>

#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/toolchain/programs.hpp"

namespace memninja {

namespace {

/// The search reads the name of every process on the machine.
constexpr Seconds kDaemonSearchInterval = 0.1;
/// Compilers need this long to remove their temporary files.
constexpr Seconds kGraceToEnd = 0.3;
/// A compiler cache that finds a hit hardly needs more than this, under whatever name it runs.
constexpr Bytes kLargestCacheLookup = 40 * kMiB;
/// A driver is smaller than this.
constexpr Bytes kLargeProcess = 8 * kMiB;
/// A job with more processes is measured in full only after the others, whose new processes the brake must know first.
constexpr std::size_t kProcessesAtFirstLook = 32;

/// How surely a process with these arguments compiles `source`: 0 for not at all.
int likeness(const std::vector<std::string>& arguments, std::string_view source) {
  const std::string_view name = file_name(source);
  // sccache runs nvcc's steps itself, on temporary files that start like the source.
  const std::string_view stem = name.substr(0, name.rfind('.') + 1);
  int best = 0;
  for (const std::string& argument : arguments) {
    best = std::max(best, argument == source                      ? 3
                          : file_name(argument) == name           ? 2
                          : file_name(argument).starts_with(stem) ? 1
                                                                  : 0);
  }
  return best;
}

}  // namespace

template <class Matches>
void TreeSampler::forget_processes(Matches&& matches) {
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    auto& [id, process] = *entry;
    if (!matches(process)) {
      ++entry;
      continue;
    }
    // It may have been killed before any sample showed why.
    take_note(process, process.is_held ? control_.state(id) : ProcessControl::State(), control_.paging(id));
    if (process.is_held) control_.release(id);
    entry = processes_.erase(entry);
  }
}

void TreeSampler::take_note(Process& process, const ProcessControl::State& state,
                            const ProcessControl::Paging& paging) {
  const auto tell = [&](bool is_so, Finding::Kind kind, const std::string& obstacle = {}) {
    if (is_so && process.told.insert(kind).second)
      findings_.push_back({kind, process.usage.job, process.usage.id, process.program, obstacle});
  };
  tell(state.parked > 0, Finding::Kind::kParked);
  tell(paging.is_on, Finding::Kind::kPaged);
  tell(!state.obstacle.empty(), state.is_held ? Finding::Kind::kNotParked : Finding::Kind::kNotHeld, state.obstacle);
  tell(!paging.obstacle.empty(), Finding::Kind::kNotPaged, paging.obstacle);
  Job& job = jobs_.at(process.usage.job);
  if (!paging.obstacle.empty()) job.obstacle_to_paging = paging.obstacle;
  if (state.is_lost) job.ended_at = job.ended_at.value_or(sampled_at_);
}

void TreeSampler::start(JobId job, JobRoot root, Seconds now, bool is_widened) {
  jobs_.emplace(job, Job{std::move(root), JobMeter(now, is_widened)});
}

JobMeasurement TreeSampler::finish(JobId id, Seconds now) {
  bool is_held = false;
  forget_processes([&](const Process& process) {
    is_held = is_held || (process.usage.job == id && process.is_held);
    return process.usage.job == id;
  });
  Job job = std::move(jobs_.extract(id).mapped());
  JobMeasurement measurement = job.meter.finish(now, is_held);
  measurement.was_ended = job.ended_at.has_value();
  measurement.obstacle_to_paging = std::move(job.obstacle_to_paging);
  return measurement;
}

std::multimap<JobId, ProcessId> TreeSampler::find_daemon_compilers(Seconds now) {
  std::vector<JobId> clients;
  for (const auto& [id, job] : jobs_) {
    if (!job.root.daemon_source.empty()) clients.push_back(id);
  }
  std::multimap<JobId, ProcessId> compilers;
  if (clients.empty()) return compilers;

  const auto match_to_clients = [&] {
    for (const ProcessId daemon : daemons_) {
      for (const ProcessId child : tree_.children_of(daemon)) {
        const std::string directory = tree_.directory(child);
        const std::vector<std::string> arguments = tree_.arguments(child);
        const auto score = [&](JobId id) {
          const JobRoot& root = jobs_.at(id).root;
          return root.directory == directory ? likeness(arguments, root.daemon_source) : 0;
        };
        if (const JobId best = *std::ranges::max_element(clients, {}, score); score(best) > 0)
          compilers.emplace(best, child);
      }
    }
  };
  match_to_clients();
  if (!compilers.empty() || now - daemons_sought_at_ < kDaemonSearchInterval) return compilers;
  daemons_sought_at_ = now;
  daemons_ = tree_.find("sccache");
  // The clients have the same name, and what they start is in their jobs already.
  std::erase_if(daemons_, [&](ProcessId process) { return tree_.arguments(process).size() > 1; });
  match_to_clients();
  return compilers;
}

void TreeSampler::sample(Seconds now, const std::vector<RegistryEntry>& other_builds, bool with_swap, bool can_park,
                         const std::function<void()>& between_jobs) {
  ++samples_;
  sampled_at_ = now;
  tree_.refresh();
  const std::multimap<JobId, ProcessId> in_daemons = find_daemon_compilers(now);
  // The client that starts a daemon is its parent for a moment, but the daemon is no part of that job.
  std::set<ProcessId> not_ours(daemons_.begin(), daemons_.end());
  for (const auto& [id, job] : jobs_) not_ours.insert(job.root.process);

  // Returns false if the job has more processes than `most`.
  const auto measure = [&](JobId id, std::size_t most) {
    Job& job = jobs_.at(id);
    std::vector<ProcessId> roots = {job.root.process};
    for (auto [compiler, end] = in_daemons.equal_range(id); compiler != end; ++compiler)
      roots.push_back(compiler->second);
    std::size_t found = 0;
    const auto leave_out = [&](ProcessId process) {
      const bool is_build = std::ranges::find(other_builds, process, &RegistryEntry::id) != other_builds.end();
      if (is_build) job.meter.note_nested_build(tree_.directory(process));
      return is_build || (process != job.root.process && not_ours.contains(process)) || ++found > most;
    };
    const auto detail = with_swap ? ProcessTree::Detail::kMemoryAndSwap : ProcessTree::Detail::kMemory;
    const std::vector<MeteredProcess> metered =
        take_in(id, job, tree_.measure(roots, leave_out, detail), now, can_park);
    if (found <= most) job.meter.add(now, metered);
    between_jobs();
    return found <= most;
  };
  std::vector<JobId> large_jobs;
  for (const auto& [id, job] : jobs_) {
    if (!measure(id, kProcessesAtFirstLook)) large_jobs.push_back(id);
  }
  for (const JobId id : large_jobs) measure(id, SIZE_MAX);
  forget_processes([&](const Process& process) { return process.last_sample != samples_; });
  for (auto& [id, process] : processes_) {
    process.held_for = 0;
    process.held_at = std::max(process.held_at, now);
  }
}

Holdings TreeSampler::holdings() const {
  Holdings holdings{.mapped = largest_mapped_};
  for (const auto& [id, process] : processes_) {
    holdings.resident += process.usage.resident;
    holdings.outside_ram += process.outside_ram;
    holdings.parked += process.usage.parked;
  }
  return holdings;
}

TreeSampler::Process& TreeSampler::identify(const ProcessSample& sample, JobId job) {
  Process& process = processes_[sample.id];
  if (process.birth != sample.birth || process.usage.job != job) {
    if (process.is_held) control_.release(sample.id);
    process = {.usage = {sample.id, job}, .birth = sample.birth};
  }
  process.last_sample = samples_;
  if (process.name == sample.name) return process;

  const std::vector<std::string> arguments = tree_.arguments(sample.id);
  // A process that is in the middle of starting a program has no arguments yet, so it is asked again next time.
  if (!arguments.empty()) process.name = sample.name;
  const std::string_view called = arguments.empty() ? "" : command_name(arguments.front());
  process.program = called.starts_with(sample.name) && is_compiler(called) ? called : sample.name;
  process.is_compiler = is_compiler(process.program) || is_compiler(called);
  process.architecture = process.is_compiler ? architecture_in(arguments) : "";
  process.only_preprocesses = std::ranges::find(arguments, "-E") != arguments.end();
  return process;
}

void TreeSampler::read_control_state(Process& process, const ProcessSample& sample) {
  ProcessUsage& usage = process.usage;
  ProcessControl::State state = process.is_held ? control_.state(usage.id) : ProcessControl::State();
  const ProcessControl::Paging paging = control_.paging(usage.id);
  Bytes resident = sample.resident;
  // Windows moves pages out and back by itself, so only the commit says how large a process is.
  if (sample.committed > 0) {
    state.parked = usage.can_park ? std::min(state.parked, sample.committed) : 0;
    resident = sample.committed - state.parked;
  }
  process.outside_ram = std::max<Bytes>(resident - sample.resident, 0);
  // While pieces are on their way, the two figures are not of the same moment. The sum cannot have changed.
  const Bytes moved = std::max<Bytes>(usage.size() - resident, 0);
  usage.parked = state.is_moving ? moved : state.parked;
  usage.paged = paging.is_moving ? moved : paging.moved;
  usage.resident = resident;
  usage.is_moving = state.is_moving || paging.is_moving;
  usage.is_paging_out = paging.is_moving;
  usage.is_paged = paging.is_on;
  usage.has_filled_disk = paging.is_disk_full;
  process.refuses_paging = process.refuses_paging || !paging.can_move_more;
  usage.can_page = usage.can_park && process.is_compiler && usage.role != Role::kConsole && !process.refuses_paging;
  usage.can_park = usage.can_park && state.can_park_more && !paging.is_on;
  usage.can_hold = usage.can_hold && state.is_held;
  usage.refuses_parking = !state.obstacle.empty() && !state.can_park_more && !paging.is_on;
  take_note(process, state, paging);
}

std::vector<MeteredProcess> TreeSampler::take_in(JobId id, Job& job, const std::vector<ProcessSample>& samples,
                                                 Seconds now, bool can_park) {
  std::vector<MeteredProcess> metered;
  for (const ProcessSample& sample : samples) {
    Process& process = identify(sample, id);
    const Process* parent = sample.parent ? &processes_.at(samples[*sample.parent].id) : nullptr;
    const bool is_under_compiler = parent != nullptr && parent->runs_compilers;
    const bool is_compiler = process.is_compiler || is_under_compiler;
    const bool is_under_limit = parent != nullptr && parent->limits_time;
    // CMake also stands above nested builds and compiler launchers, where it sets no limit.
    const bool is_timed = is_under_limit && !(is_compiler && parent->program == "cmake");
    process.limits_time = sets_time_limits(process.program) ||
                          (is_timed && !(is_build_tool(process.program) && parent->program == "cmake"));
    process.runs_compilers = is_compiler || is_compiler_cache(process.program);

    ProcessUsage& usage = process.usage;
    usage.role = job.root.is_console ? Role::kConsole
                 : is_timed          ? Role::kUnderTimeLimit
                 : is_compiler       ? Role::kCompiler
                                     : Role::kOther;
    usage.program = process.program;
    usage.cpu_time = sample.cpu_time;
    usage.has_children = sample.has_children;
    usage.can_park = can_park;
    usage.can_hold = can_park ? usage.can_hold : process.may_be_seen_held();
    read_control_state(process, sample);
    largest_mapped_ = std::max(largest_mapped_, sample.mapped);
    if (job.ended_at && now > *job.ended_at + kGraceToEnd) control_.end(sample.id, true);
    if (job.root.hands_over_compilers && process.runs_compilers) continue;

    const bool compiles = process.is_compiler && !process.only_preprocesses && !usage.has_children &&
                          (is_back_end(process.program) || is_under_compiler || usage.size() > kLargestCacheLookup);
    metered.push_back({usage, process.architecture, process.is_held, compiles, process.time_held(now)});
    metered.back().usage.resident += sample.swapped;
  }
  return metered;
}

std::vector<ProcessUsage> TreeSampler::usage() const {
  std::vector<ProcessUsage> all;
  all.reserve(processes_.size());
  for (const auto& [id, process] : processes_) all.push_back(process.usage);
  return all;
}

std::string_view TreeSampler::program_of(ProcessId process) const {
  const auto found = processes_.find(process);
  return found == processes_.end() ? std::string_view() : found->second.program;
}

void TreeSampler::hold(std::vector<ProcessId> ids, Seconds now, Bytes small) {
  // Holding hundreds takes a while, so those come first that are likely to grow or to start more.
  std::stable_partition(ids.begin(), ids.end(), [this](ProcessId id) {
    const ProcessUsage& usage = processes_.at(id).usage;
    return usage.has_children || usage.resident >= kLargeProcess;
  });
  std::vector<ProcessControl::Hold> holds;
  for (const ProcessId id : ids) {
    Process& process = processes_.at(id);
    process.is_held = true;
    process.held_at = now;
    const bool may_be_left =
        process.usage.role != Role::kCompiler && !process.usage.has_children && process.usage.size() < small;
    holds.push_back({id, process.may_be_seen_held(), may_be_left ? small : 0});
  }
  if (!holds.empty()) control_.hold(holds);
}

bool TreeSampler::release(ProcessId id, Seconds now) {
  const auto found = processes_.find(id);
  if (found == processes_.end() || !found->second.is_held) return false;
  Process& process = found->second;
  process.held_for = process.time_held(now);
  process.is_held = false;
  control_.release(id);
  return true;
}

void TreeSampler::end(JobId job, Seconds now) {
  jobs_.at(job).ended_at = now;
  jobs_.at(job).meter.note_ending();
  // A daemon's client ends by itself once it has been told. A daemon that answers a dead client may die of that.
  const bool has_client = !jobs_.at(job).root.daemon_source.empty();
  for (const auto& [id, process] : processes_) {
    if (process.usage.job == job && (process.is_compiler || !has_client))
      control_.end(id, process.usage.size() >= kLargeProcess);
  }
}

void TreeSampler::kill_held_compilers() {
  for (const auto& [id, process] : processes_) {
    if (process.is_held && process.is_compiler && !process.usage.has_children) control_.end(id, true);
  }
}

}  // namespace memninja
