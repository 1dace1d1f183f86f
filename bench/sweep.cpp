// Runs the scheduler on a virtual clock over many limits and job orders, against the best fixed -j for each.
// Usage: memninja-sweep [-v] TRACE.json...
#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "memninja/base/format.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/sim/simulator.hpp"
#include "memninja/toolchain/command.hpp"
namespace {

using namespace memninja;

constexpr int kOrders = 6;
constexpr Seconds kNever = 1e18;

struct Trace {
  std::vector<SimJob> jobs;
  int slots = 0;
  Bytes limit = 0;
};

/// The first order is the trace's own; the others shuffle the jobs that need no other.
Trace load_trace(const nlohmann::json& recorded, unsigned order) {
  std::vector<nlohmann::json> listed = recorded["jobs"];
  const auto dependent =
      std::stable_partition(listed.begin(), listed.end(), [](const auto& job) { return !job.contains("needs"); });
  if (order > 0) std::shuffle(listed.begin(), dependent, std::mt19937(order));

  Trace trace{{}, recorded["slots"], recorded["memory_mib"].get<Bytes>() * kMiB};
  std::map<std::string, std::size_t> outputs;
  std::map<std::string, std::size_t> families;
  for (const nlohmann::json& entry : listed) {
    SimJob job{.lanes = entry["lanes"], .busy_cores = entry["cores"]};
    for (const Bytes mib : entry["mib"]) job.curve.steps.push_back(mib * kMiB);
    job.curve.duration = recorded["step_s"].get<double>() * static_cast<double>(job.curve.steps.size());
    for (const std::string need : entry.value("needs", nlohmann::json::array())) job.needs.push_back(outputs.at(need));
    const CommandInfo info = read_command(text("{} {} {}", entry["compiler"].get<std::string>(),
                                               entry["flags"].get<std::string>(), entry.value("source", "")));
    const Curve guess{0, {first_guess(info, job.lanes, entry.value("source_bytes", 0))}};
    job.spec.job_class = JobClass::kCompiler;
    job.spec.family = FamilyId::at(
        families.try_emplace(text("{}{}{}", info.program, info.links, info.shape), families.size()).first->second);
    job.spec.estimate = estimate_from({}, job.lanes, Basis::kCommand, guess);
    outputs[entry["output"]] = trace.jobs.size();
    trace.jobs.push_back(job);
  }
  return trace;
}

/// Ninja's time with `slots` jobs at once, each with at most `threads` threads; `kNever` if it passes the limit.
Seconds fixed_time(std::vector<SimJob> jobs, int slots, int threads, Bytes limit) {
  for (SimJob& job : jobs)
    job.spec.estimate = {.widths = {{.threads = std::min(threads, job.lanes), .curve = {0, {0}}}}};
  const SimResult result = simulate(jobs, {.slots = slots});
  return result.peak > limit ? kNever : result.time;
}

Seconds best_fixed_time(const Trace& trace, Bytes limit, int threads) {
  Seconds best = kNever;
  for (int slots = 1; slots <= trace.slots; ++slots)
    best = std::min(best, fixed_time(trace.jobs, slots, threads, limit));
  return best;
}

std::vector<SimJob> with_history(std::vector<SimJob> jobs, const SimResult& earlier) {
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].spec.estimate =
        estimate_from(earlier.observations[i], jobs[i].lanes, Basis::kCommand, jobs[i].spec.estimate.widths[0].curve);
  }
  return jobs;
}

struct Spread {
  std::vector<double> values;

  [[nodiscard]] std::string show() const {
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    return text("{:.2f} ({:.2f})", mean, *std::ranges::max_element(values));
  }
};

void sweep(const std::string& path) {
  const nlohmann::json recorded = nlohmann::json::parse(std::ifstream(path));
  for (const double share : {0.5, 0.75, 1.0, 1.5, 2.0, 3.0}) {
    Spread cold_ratio, warm_ratio, waste;
    int kills = 0;
    int warm_restarts = 0;
    int failures = 0;
    Bytes limit = 0;
    for (unsigned order = 0; order < kOrders; ++order) {
      const Trace trace = load_trace(recorded, order);
      limit = scaled(trace.limit, share);
      // People tune the threads only when no -j is enough.
      Seconds baseline = best_fixed_time(trace, limit, 64);
      if (baseline == kNever) baseline = best_fixed_time(trace, limit, 1);
      const SimMachine machine{.limit = limit, .slots = trace.slots};
      const SimResult cold = simulate(trace.jobs, machine);
      const SimResult warm = simulate(with_history(trace.jobs, cold), machine);
      cold_ratio.values.push_back(cold.time / baseline);
      warm_ratio.values.push_back(warm.time / baseline);
      waste.values.push_back(cold.wasted / cold.work);
      kills += cold.kernel_kills + warm.kernel_kills;
      warm_restarts = std::max(warm_restarts, warm.restarts);
      failures += cold.finished && warm.finished ? 0 : 1;
    }
    print(text("| {} | {} | {:.2f} / {:.2f} | {} | {} | {} | {} | {} | {} |\n", path.substr(path.rfind('/') + 1),
               format_bytes(limit), cold_ratio.values[0], warm_ratio.values[0], cold_ratio.show(), warm_ratio.show(),
               waste.show(), warm_restarts, kills, failures));
  }
}

}  // namespace

int main(int argc, char** argv) {
  print(
      "| Trace | Limit | Own order, cold / warm | Cold: mean (worst) | Warm | Work lost cold | Warm restarts | Kills | "
      "Failures |\n");
  print("|---|---|---|---|---|---|---|---|---|\n");
  for (int i = 1; i < argc; ++i) sweep(argv[i]);
}
