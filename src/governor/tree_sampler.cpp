// Finds, classifies and measures the processes of each running job.

#include "memninja/governor/tree_sampler.hpp"

#include <ranges>

#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/toolchain/programs.hpp"

namespace memninja {

namespace {

/// A compiler cache that finds a hit hardly needs more than this, under whatever name it runs.
constexpr Bytes kLargestCacheLookup = 40 * kMiB;

/// How surely a process with these arguments compiles `source`: 0 for not at all.
int likeness(const std::vector<std::string>& arguments, std::string_view source) {
  const std::string_view name = file_name(source);
  // sccache runs nvcc's steps itself, on temporary files that start like the source.
  const std::string_view stem = name.substr(0, name.rfind('.') + 1);
  return std::ranges::fold_left(arguments, 0, [&](int best, const std::string& word) {
    return std::max(best, word == source ? 3 : file_name(word) == name ? 2 : file_name(word).starts_with(stem) ? 1 : 0);
  });
}

}  // namespace

void TreeSampler::start(JobId job, JobRoot root, Seconds now) {
  jobs_.emplace(job, Job{std::move(root), JobMeter(now, 2 * policy_.small_process)});
}

void TreeSampler::watch_below(ProcessId process, std::function<JobId(FoundJob)> adopt) {
  watched_ = process;
  adopt_ = std::move(adopt);
}

void TreeSampler::forget(Process& process) {
  const ProcessId id = process.usage.id;
  // It may have been killed before any sample showed why.
  if (process.usage.job)
    take_note(process, process.is_held ? control_.state(id) : ProcessControl::State(), control_.paging(id));
  if (std::exchange(process.is_held, false)) control_.release(id);
  if (const auto job = jobs_.find(std::exchange(process.own_job, {})); job != jobs_.end()) {
    job->second.is_over = true;
    ended_jobs_.push_back(job->first);
  }
  process.usage = {id};
}

JobMeasurement TreeSampler::finish(JobId id, Seconds now) {
  bool is_held = false;
  for (Process& process : processes_ | std::views::values) {
    if (process.usage.job != id) continue;
    is_held = is_held || process.is_held;
    forget(process);
  }
  Job job = std::move(jobs_.extract(id).mapped());
  JobMeasurement measurement = job.meter.finish(now, is_held);
  measurement.was_ended = job.ended_at.has_value();
  measurement.obstacle_to_paging = std::move(job.obstacle_to_paging);
  return measurement;
}

std::map<ProcessId, JobId> TreeSampler::find_roots(Seconds now) {
  std::map<ProcessId, JobId> roots;
  std::vector<JobId> clients;
  if (watched_) return {{watched_, {}}};
  for (const auto& [id, job] : jobs_) {
    roots[job.root.process] = id;
    if (!job.root.daemon_source.empty()) clients.push_back(id);
  }
  const auto match_to_clients = [&] {
    for (const ProcessId child :
         daemons_ | std::views::transform([&](ProcessId id) { return tree_.children_of(id); }) | std::views::join) {
      const std::string directory = tree_.directory(child);
      const std::vector<std::string> arguments = tree_.arguments(child);
      const auto score = [&](JobId id) {
        const JobRoot& root = jobs_.at(id).root;
        return root.directory == directory ? likeness(arguments, root.daemon_source) : 0;
      };
      if (const JobId best = std::ranges::max(clients, {}, score); score(best) > 0) roots[child] = best;
    }
    return roots.size() > jobs_.size();
  };
  // The search reads the name of every process on the machine.
  if (clients.empty() || match_to_clients() || now - daemons_sought_at_ < policy_.longest_check) return roots;
  daemons_sought_at_ = now;
  daemons_ = tree_.find("sccache");
  // The clients have the same name, and what they start is in their jobs already.
  std::erase_if(daemons_, [&](ProcessId process) { return tree_.arguments(process).size() > 1; });
  match_to_clients();
  return roots;
}

void TreeSampler::sample(const Request& request) {
  tree_.refresh();
  const std::map<ProcessId, JobId> roots = find_roots(sampled_at_ = request.now);
  std::vector<std::pair<ProcessId, std::optional<std::size_t>>> builds;
  const auto leave_out = [&](ProcessId process, std::optional<std::size_t> parent) {
    request.meanwhile();
    const bool is_build = std::ranges::contains(request.other_builds, process, &RegistryEntry::id);
    if (is_build) builds.emplace_back(process, parent);
    // The client that starts a daemon is its parent for a moment, but the daemon is no part of that job.
    return is_build || (parent && (roots.contains(process) || std::ranges::contains(daemons_, process)));
  };
  const std::vector<ProcessSample> samples =
      tree_.measure(roots | std::views::keys | std::ranges::to<std::vector>(), leave_out,
                    request.with_swap ? ProcessTree::Detail::kMemoryAndSwap : ProcessTree::Detail::kMemory);

  holdings_ = {.mapped = holdings_.mapped};
  std::vector<Process*> found;
  for (const ProcessSample& sample : samples) {
    Process* parent = sample.parent ? found[*sample.parent] : nullptr;
    Process& process = *found.emplace_back(&identify(sample, parent, request.now));
    const JobId id = assign_job(process, parent, parent == nullptr ? roots.at(sample.id) : parent->usage.job);
    if (!id) continue;
    classify(process, parent, jobs_.at(id));
    measure(process, sample, jobs_.at(id), request);
  }
  std::erase_if(processes_, [&](auto& entry) {
    if (!entry.second.is_seen) forget(entry.second);
    return !std::exchange(entry.second.is_seen, false);
  });
  for (const auto& [build, parent] : builds) {
    if (const JobId job = parent ? found[*parent]->usage.job : roots.at(build))
      meter(job).note_nested_build(tree_.directory(build));
  }
  for (Job& job : jobs_ | std::views::values) {
    if (!job.is_over) job.meter.add(request.now, job.metered);
    job.metered.clear();
  }
  if (request.with_pipes) group_by_pipes();
  usage_.clear();
  for (const Process* process : found) {
    if (process->usage.job) usage_.push_back(process->usage);
  }
}

JobId TreeSampler::assign_job(Process& process, Process* parent, JobId inherited) {
  // A process that is in the middle of starting a program may be about to begin a job of its own.
  const bool is_unknown = watched_ && process.name.empty();
  const JobId id = process.own_job ? process.own_job : is_unknown ? JobId() : inherited;
  if (process.usage.job != id && process.usage.job) forget(process);
  if (process.own_job && parent != nullptr) parent->usage.has_inner_job = true;
  return process.usage.job = id;
}

TreeSampler::Process& TreeSampler::identify(const ProcessSample& sample, const Process* parent, Seconds now) {
  Process& process = processes_[sample.id];
  if (process.birth != sample.birth || process.usage.id != sample.id) {
    forget(process);
    process = {.usage = {sample.id}, .birth = sample.birth};
  }
  process.is_seen = true;
  if (process.name == sample.name) return process;

  std::vector<std::string> arguments = tree_.arguments(sample.id);
  const std::string_view called = arguments.empty() ? "" : command_name(arguments.front());
  process.program = called.starts_with(sample.name) && is_compiler(called) ? called : sample.name;
  process.is_compiler = is_compiler(process.program) || is_compiler(called);
  process.architecture = process.is_compiler ? architecture_in(arguments) : "";
  process.only_preprocesses = std::ranges::contains(arguments, "-E");
  process.pipes.reset();
  // A process has its name before it has its arguments, so it is asked again next time.
  if (arguments.empty()) return process;
  process.name = sample.name;

  if (!watched_ || parent == nullptr || parent->runs_compilers) return process;
  // sccache's compilers run in its daemon, where they are found by their own names.
  const bool is_compile = process.is_compiler || (is_compiler_cache(sample.name) && sample.name != "sccache");
  if (!is_compile && !is_build_tool(sample.name) && !is_build_tool(parent->name)) return process;
  forget(process);
  process.own_job =
      adopt_({{}, is_compile, sample.name, std::move(arguments), tree_.directory(sample.id), parent->usage.id});
  start(process.own_job, {sample.id}, now);
  return process;
}

void TreeSampler::classify(Process& process, const Process* parent, const Job& job) {
  process.is_under_compiler = parent != nullptr && parent->runs_compilers;
  const bool is_compiler = process.is_compiler || process.is_under_compiler;
  // CMake also stands above nested builds and compiler launchers, where it sets no limit.
  const bool is_timed = parent != nullptr && parent->limits_time && !(is_compiler && parent->program == "cmake");
  process.usage.is_build_tool = is_build_tool(process.program);
  process.limits_time =
      sets_time_limits(process.program) || (is_timed && !(process.usage.is_build_tool && parent->program == "cmake"));
  process.runs_compilers =
      is_compiler || (is_compiler_cache(process.program) && (!watched_ || process.program != "sccache"));
  process.usage.role = job.root.is_console ? Role::kConsole
                       : is_timed          ? Role::kUnderTimeLimit
                       : is_compiler       ? Role::kCompiler
                                           : Role::kOther;
}

void TreeSampler::measure(Process& process, const ProcessSample& sample, Job& job, const Request& request) {
  ProcessUsage& usage = process.usage;
  ProcessControl::State state = process.is_held ? control_.state(usage.id) : ProcessControl::State();
  const ProcessControl::Paging paging = control_.paging(usage.id);
  Bytes resident = sample.resident;
  // Windows moves pages out and back by itself, so only the commit says how large a process is.
  if (sample.committed > 0) {
    state.parked = request.can_park ? std::min(state.parked, sample.committed) : 0;
    resident = sample.committed - state.parked;
  }
  // While pieces are on their way, the two figures are not of the same moment. The sum cannot have changed.
  const Bytes moved = std::max<Bytes>(usage.size() - resident, 0);
  usage.paged = paging.is_moving && !state.is_moving ? moved : paging.moved;
  usage.parked = state.is_moving ? std::max<Bytes>(moved - usage.paged, 0) : state.parked;
  usage.resident = resident;
  usage.program = process.program;
  usage.cpu_time = sample.cpu_time;
  usage.is_runnable = sample.is_runnable;
  usage.has_children = sample.has_children;
  usage.is_moving = state.is_moving || paging.is_moving;
  usage.is_paging_out = paging.is_moving;
  usage.is_paged = paging.is_on;
  usage.has_filled_disk = paging.is_disk_full;
  process.refuses_paging = process.refuses_paging || !paging.can_move_more;
  usage.can_page = request.can_park && process.is_compiler && usage.role != Role::kConsole && !process.refuses_paging;
  usage.can_hold = state.is_held && (request.can_park ? usage.can_hold : process.may_be_seen_held());
  usage.refuses_parking = (usage.refuses_parking || (!state.obstacle.empty() && !state.can_park_more)) && !paging.is_on;
  usage.can_park =
      request.can_park && state.can_park_more && !usage.refuses_parking && !paging.is_on && !paging.is_moving;
  take_note(process, state, paging);
  if (job.ended_at && request.now > *job.ended_at + policy_.time_to_die) control_.end(sample.id, true);

  holdings_.resident += resident;
  holdings_.outside_ram += std::max<Bytes>(resident - sample.resident, 0);
  holdings_.parked += usage.parked;
  holdings_.mapped = std::max(holdings_.mapped, sample.mapped);
  const bool compiles =
      process.is_compiler && !process.only_preprocesses && !usage.has_children &&
      (process.is_under_compiler || is_back_end(process.program) || usage.size() > kLargestCacheLookup);
  job.metered.push_back({usage, process.architecture, process.is_held, compiles, process.time_held(request.now)});
  job.metered.back().usage.resident += sample.swapped;
  process.held_for = 0;
  process.held_at = std::max(process.held_at, request.now);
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

// Only a pipe with one writer and one reader joins two processes. Many write to a build's output and share a jobserver.
// A parent does not count, since it keeps the ends that it has handed on.
void TreeSampler::group_by_pipes() {
  std::map<std::uint64_t, std::array<std::set<Process*>, 2>> users;
  for (auto& [id, process] : processes_) {
    process.usage.group = {};
    if (!process.usage.job || process.usage.has_children) continue;
    if (!process.pipes) process.pipes = tree_.pipes(id);
    for (const PipeEnd& end : *process.pipes) users[end.pipe][end.is_written ? 1 : 0].insert(&process);
  }
  for (const auto& [readers, writers] : users | std::views::values) {
    if (readers.size() != 1 || writers.size() != 1 || readers == writers) continue;
    ProcessUsage& reader = (*readers.begin())->usage;
    ProcessUsage& writer = (*writers.begin())->usage;
    if (!writer.group) writer.group = writer.id;
    const ProcessId former = std::exchange(reader.group, writer.group);
    for (Process& process : processes_ | std::views::values) {
      if (former && process.usage.group == former) process.usage.group = writer.group;
    }
  }
}

std::string_view TreeSampler::program_of(ProcessId process) const {
  const auto found = processes_.find(process);
  return found == processes_.end() ? std::string_view() : found->second.program;
}

void TreeSampler::hold(std::vector<ProcessId> ids, Seconds now) {
  std::erase_if(ids, [this](ProcessId id) { return !processes_.contains(id) || !processes_.at(id).usage.job; });
  // Holding hundreds takes a while, so those come first that are likely to grow or to start more.
  std::ranges::stable_sort(ids, {}, [this](ProcessId id) {
    const ProcessUsage& usage = processes_.at(id).usage;
    return std::pair(!usage.is_build_tool, !usage.is_runnable);
  });
  std::vector<ProcessControl::Hold> holds;
  for (const ProcessId id : ids) {
    Process& process = processes_.at(id);
    process.is_held = true;
    process.held_at = now;
    const ProcessUsage& usage = process.usage;
    const bool may_be_left = usage.role != Role::kCompiler && !usage.has_children && !usage.is_build_tool &&
                             usage.size() < policy_.small_process;
    holds.push_back({id, process.may_be_seen_held(), may_be_left ? policy_.small_process : 0});
  }
  if (!holds.empty()) control_.hold(holds);
}

void TreeSampler::release(ProcessId id, Seconds now) {
  const auto found = processes_.find(id);
  if (found == processes_.end() || !found->second.is_held) return;
  found->second.held_for = found->second.time_held(now);
  found->second.is_held = false;
  control_.release(id);
}

void TreeSampler::end(JobId job, Seconds now) {
  jobs_.at(job).ended_at = now;
  meter(job).note_ending();
  // A daemon's client ends by itself once it has been told. A daemon that answers a dead client may die of that.
  const bool has_client = !jobs_.at(job).root.daemon_source.empty();
  for (const auto& [id, process] : processes_) {
    // A small one, such as a driver, gets the chance to remove its temporary files.
    if (process.usage.job == job && (process.is_compiler || !has_client))
      control_.end(id, process.usage.size() >= 2 * policy_.small_process);
  }
}

void TreeSampler::kill_held_compilers() {
  for (const auto& [id, process] : processes_) {
    if (process.is_held && process.is_compiler && !process.usage.has_children) control_.end(id, true);
  }
}

}  // namespace memninja
