#include "memninja/engine/tree_sampler.hpp"

#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

/// The search reads all of /proc.
constexpr Seconds kDaemonSearchInterval = 0.1;

constexpr Seconds kLongestRelease = 5;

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

void TreeSampler::resume(JobId job, Seconds now) {
  Run& run = runs_.at(job);
  run.origin = now - run.age(now);
  run.paused_at.reset();
}

std::multimap<JobId, int> TreeSampler::find_daemon_compilers(ProcessTable& table, Seconds now) {
  std::vector<JobId> clients;
  for (const auto& [job, run] : runs_) {
    if (catalog_[job].command.in_daemon && !catalog_[job].command.source.empty()) clients.push_back(job);
  }
  std::multimap<JobId, int> compilers;
  if (clients.empty()) return compilers;

  const auto serve_clients = [&] {
    for (const int daemon : daemons_) {
      for (const int child : table.children_of(daemon)) {
        if (process_directory(child) != catalog_.directory()) continue;
        const std::vector<std::string> arguments = process_arguments(child);
        const auto score = [&](JobId job) { return likeness(arguments, catalog_[job].command.source); };
        if (const JobId best = *std::ranges::max_element(clients, {}, score); score(best) > 0)
          compilers.emplace(best, child);
      }
    }
  };
  serve_clients();
  if (!compilers.empty() || now - daemons_sought_at_ < kDaemonSearchInterval) return compilers;
  daemons_sought_at_ = now;
  daemons_ = find_processes("sccache");
  // The clients have the same name, and what they start is in their jobs already.
  std::erase_if(daemons_, [](int process) { return process_arguments(process).size() > 1; });
  serve_clients();
  return compilers;
}

Holdings TreeSampler::sample(Seconds now, std::span<const int> other_builds, bool with_swap) {
  ProcessTable table;
  const std::multimap<JobId, int> in_daemons = find_daemon_compilers(table, now);
  // The client that starts a daemon is its parent for a moment, but must not take it along if it is evicted.
  std::vector<int> excluded(other_builds.begin(), other_builds.end());
  excluded.insert(excluded.end(), daemons_.begin(), daemons_.end());

  Holdings holdings;
  for (auto& [job, run] : runs_) {
    std::vector<int> roots = {run.shell};
    for (auto [compiler, end] = in_daemons.equal_range(job); compiler != end; ++compiler)
      roots.push_back(compiler->second);
    TreeUsage tree = table.measure(roots, excluded, with_swap);
    if (tree.resident > 0) run.last_alive = tree.processes;
    run.members = std::move(tree.processes);
    const Bytes measured = tree.resident + tree.swapped;
    if (measured < run.recorder.last()) run.released_by = now + kLongestRelease;
    run.released = now < run.released_by ? std::max<Bytes>(run.usage.bytes - measured, 0) : 0;
    run.usage.bytes = measured;
    run.usage.hosts_build = !tree.left_out.empty() && !catalog_[job].command.in_daemon;
    if (run.usage.hosts_build) {
      for (const int build : tree.left_out) run.nested_builds.insert(process_directory(build));
    }
    if (run.usage.bytes > run.recorder.peak()) {
      if (std::string name = process_name(tree.heaviest); !name.empty()) run.heaviest = std::move(name);
    }

    holdings.resident += tree.resident;
    most_mapped_ = std::max(most_mapped_, tree.mapped);
  }
  holdings.mapped = most_mapped_;
  return holdings;
}

void TreeSampler::reconcile(Holdings& holdings, Bytes used, Seconds now) {
  // Pages that processes share in ways that a sample misses are counted twice. The kernel's figures lag a little too.
  const bool is_overcounted = holdings.resident > used + used / 8 + 32 * kMiB;
  const double share = is_overcounted ? ratio(used, holdings.resident) : 1;
  holdings.resident = scaled(holdings.resident, share);
  for (auto& [job, run] : runs_) {
    run.usage.bytes = scaled(run.usage.bytes, share);
    run.recorder.add(run.age(now), run.usage.bytes);
    const Bytes unfreed = std::clamp<Bytes>(used - holdings.resident - foreign_, 0, run.released);
    run.usage.bytes += unfreed;
    holdings.resident += unfreed;
  }
  foreign_ = std::max<Bytes>(used - holdings.resident, 0);
}

std::vector<JobUsage> TreeSampler::usage() const {
  std::vector<JobUsage> all;
  all.reserve(runs_.size());
  for (const auto& [job, run] : runs_) all.push_back(run.usage);
  return all;
}

}  // namespace memninja
