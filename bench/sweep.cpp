// Runs the scheduler on a virtual clock over many limits and job orders, against the best fixed -j for each.
// Usage: sweep TRACE.json...
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/sim/simulator.hpp"
#include "memninja/toolchain/command.hpp"

namespace memninja {

namespace {

constexpr unsigned kOrders = 30;
constexpr int kAllThreads = 1024;

struct Trace {
  std::vector<SimJob> jobs;
  int slots = 0;
};

/// The first order is the trace's own; the others shuffle the jobs that need no other.
Trace load_trace(const nlohmann::json& recorded, unsigned order) {
  std::vector<nlohmann::json> listed = recorded["jobs"];
  const auto dependent =
      std::stable_partition(listed.begin(), listed.end(), [](const auto& job) { return !job.contains("needs"); });
  if (order > 0) std::shuffle(listed.begin(), dependent, std::mt19937(order));

  Trace trace{{}, recorded["slots"]};
  std::map<std::string, std::size_t> outputs;
  std::map<std::string, FamilyId> families;
  for (const nlohmann::json& entry : listed) {
    SimJob job{.lanes = entry["lanes"], .busy_cores = entry["cores"]};
    for (const Bytes mib : entry["mib"]) job.curve.steps.push_back(mib * kMiB);
    job.curve.duration = recorded["step_s"].get<double>() * static_cast<double>(job.curve.steps.size());
    for (const std::string need : entry.value("needs", nlohmann::json::array())) job.needs.push_back(outputs.at(need));
    const CommandInfo info = read_command(
        text("{} {} {}", entry.value("compiler", ""), entry.value("flags", ""), entry.value("source", "")));
    job.spec.job_class = JobClass::kCompiler;
    job.spec.family = families.try_emplace(info.family(), FamilyId::at(families.size())).first->second;
    job.spec.estimate = estimate_from({}, job.lanes, Basis::kCommand,
                                      {0, {first_guess(info, job.lanes, entry.value("source_bytes", 0))}});
    outputs[entry["output"]] = trace.jobs.size();
    trace.jobs.push_back(job);
  }
  return trace;
}

struct Baseline {
  Seconds time;
  std::string options;
};

/// Ninja's best time under `limit`, where no job has more than `threads` threads.
std::optional<Baseline> best_fixed_jobs(Trace trace, Bytes limit, int threads) {
  for (SimJob& job : trace.jobs)
    job.spec.estimate = {.widths = {{.threads = std::min(threads, job.lanes), .curve = {0, {0}}}}};
  std::optional<Baseline> best;
  for (int slots = 1; slots <= trace.slots; ++slots) {
    const SimResult result = simulate(trace.jobs, {.slots = slots});
    if (result.peak <= limit && (!best || result.time < best->time))
      best = {result.time, text("`-j{}`{}", slots, threads == 1 ? ", one thread" : "")};
  }
  return best;
}

std::vector<SimJob> with_history(std::vector<SimJob> jobs, const SimResult& earlier) {
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].spec.estimate =
        estimate_from(earlier.observations[i], jobs[i].lanes, Basis::kCommand, jobs[i].spec.estimate.widths[0].curve);
  }
  return jobs;
}

std::string mean_and_worst(const std::vector<double>& values) {
  return text("{:.2f} ({:.2f})", std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()),
              std::ranges::max(values));
}

void print_row(std::string_view name, const nlohmann::json& recorded, Bytes limit) {
  std::vector<double> cold_ratios;
  std::vector<double> warm_ratios;
  std::vector<double> lost;
  std::string own_baseline;
  int kills = 0;
  int warm_restarts = 0;
  for (unsigned order = 0; order < kOrders; ++order) {
    const Trace trace = load_trace(recorded, order);
    // People tune the threads only when no -j is enough.
    auto baseline = best_fixed_jobs(trace, limit, kAllThreads);
    if (!baseline) baseline = best_fixed_jobs(trace, limit, 1);
    const SimMachine machine{.limit = limit, .slots = trace.slots};
    const SimResult cold = simulate(trace.jobs, machine);
    const SimResult warm = simulate(with_history(trace.jobs, cold), machine);
    if (!baseline || !cold.finished || !warm.finished)
      return print(text("| {} | {} | does not fit |\n", name, format_bytes(limit)));

    if (order == 0) own_baseline = baseline->options;
    cold_ratios.push_back(cold.time / baseline->time);
    warm_ratios.push_back(warm.time / baseline->time);
    lost.push_back(cold.wasted / cold.work);
    kills += cold.kernel_kills + warm.kernel_kills;
    warm_restarts = std::max(warm_restarts, warm.restarts);
  }
  print(text("| {} | {} | {} | {} | {} | {} | {} | {} |\n", name, format_bytes(limit), own_baseline,
             mean_and_worst(cold_ratios), mean_and_worst(warm_ratios), mean_and_worst(lost), warm_restarts, kills));
}

void sweep(std::span<char*> paths) {
  print(
      "| Trace | Limit | ninja | Cold | Warm | Work lost | Warm restarts | Kills "
      "|\n|---|---|---|---|---|---|---|---|\n");
  for (const char* path : paths) {
    const nlohmann::json recorded = nlohmann::json::parse(std::ifstream(path));
    std::string_view name = file_name(path);
    name = name.substr(0, name.rfind('.'));
    for (const double share : {0.5, 0.75, 1.0, 1.5, 2.0, 3.0})
      print_row(name, recorded, scaled(recorded["memory_mib"].get<Bytes>() * kMiB, share));
  }
}

}  // namespace

}  // namespace memninja

int main(int argc, char** argv) { memninja::sweep({argv + 1, argv + argc}); }
