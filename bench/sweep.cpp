// Runs the scheduler on a virtual clock over many limits, job orders, core counts and disk speeds.
//
//   sweep [--no-parking] [--sleeping] [NAME=VALUE...] TRACE.json...
//
// Each NAME is a number of `Policy`, so two runs show what that number is worth. `without=N` switches off the rule
// with that place in `MemoryRule`, counted from 0.

#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/sim/simulator.hpp"
#include "memninja/toolchain/command.hpp"

namespace memninja {

namespace {

constexpr unsigned kOrders = 6;

/// Host stages run one at a time. Between them, the stages of each architecture form a chain of their own.
std::vector<Stage> stages_of(const nlohmann::json& listed, Seconds step) {
  std::vector<Stage> stages;
  std::vector<std::uint32_t> last_host;
  for (const nlohmann::json& entry : listed) {
    Stage stage{entry["program"], entry["lane"], last_host};
    const auto index = static_cast<std::uint32_t>(stages.size());
    if (stage.architecture == "host") {
      for (std::uint32_t earlier = last_host.empty() ? 0 : last_host[0] + 1; earlier < index; ++earlier)
        stage.after.push_back(earlier);
      last_host = {index};
    } else if (index > 0 && stages.back().architecture == stage.architecture) {
      stage.after = {index - 1};
    }
    for (const Bytes mib : entry["mib"]) stage.curve.steps.push_back(mib * kMiB);
    stage.curve.duration = step * static_cast<double>(stage.curve.steps.size());
    stages.push_back(std::move(stage));
  }
  return stages;
}

/// The first order is the trace's own; the others shuffle the jobs that need no other.
std::vector<SimJob> jobs_of(const nlohmann::json& trace, unsigned order) {
  std::vector<nlohmann::json> listed = trace["jobs"];
  const auto dependent =
      std::stable_partition(listed.begin(), listed.end(), [](const auto& job) { return !job.contains("needs"); });
  if (order > 0) std::shuffle(listed.begin(), dependent, std::mt19937(order));

  std::vector<SimJob> jobs;
  std::map<std::string, std::size_t> outputs;
  std::map<std::string, FamilyId> families;
  for (const nlohmann::json& entry : listed) {
    const CommandInfo info = read_command(
        text("{} {} {}", entry.value("compiler", ""), entry.value("flags", ""), entry.value("source", "")));
    SimJob job{.spec = {.job_class = JobClass::kCompiler,
                        .family = families.try_emplace(info.family(), FamilyId::at(families.size())).first->second,
                        .estimate = {.curve = {0, {first_guess(info, entry.value("source_bytes", 0))}}},
                        .is_plain = true,
                        .spare_width = info.spare_width()},
               .stages = stages_of(entry["stages"], trace["step_s"]),
               .threads = entry.value("threads", 1)};
    for (const std::string need : entry.value("needs", nlohmann::json::array())) job.needs.push_back(outputs.at(need));
    outputs[entry["output"]] = jobs.size();
    jobs.push_back(std::move(job));
  }
  return jobs;
}

/// No schedule beats the longest chain, the work over the cores, or the memory-time over the limit.
Seconds lower_bound(const std::vector<SimJob>& jobs, const SimMachine& machine) {
  std::vector<Seconds> ends;
  Seconds work = 0;
  double memory_time = 0;
  for (const SimJob& job : jobs) {
    Seconds start = 0;
    for (const std::size_t need : job.needs) start = std::max(start, ends[need]);
    ends.push_back(start + duration_of(job.stages));
    for (const Stage& stage : job.stages) {
      work += stage.curve.duration;
      memory_time += stage.curve.memory_time();
    }
  }
  return std::max({std::ranges::max(ends), work / machine.cores, memory_time / static_cast<double>(machine.limit)});
}

/// The geometric mean and the worst of some ratios.
struct Ratios {
  double log_sum = 0;
  int count = 0;
  double worst = 0;

  void add(double ratio) { *this = {log_sum + std::log(ratio), count + 1, std::max(worst, ratio)}; }
  [[nodiscard]] std::string cell() const { return text("{:.3f} ({:.2f})", std::exp(log_sum / count), worst); }
};

struct Row {
  Ratios cold{};
  Ratios warm{};
  int restarts = 0;
  int kills = 0;

  void add(const SimResult& first, const SimResult& later, Seconds bound) {
    cold.add(first.time / bound);
    warm.add(later.time / bound);
    restarts += first.restarts + later.restarts;
    kills += first.kernel_kills + later.kernel_kills;
  }
  void print_as(std::string_view name, std::string_view limit) const {
    print(text("| {} | {} | {} | {} | {} | {} |\n", name, limit, cold.cell(), warm.cell(), restarts, kills));
  }
};

void sweep_trace(const std::string& path, SimMachine machine, Row& all) {
  const nlohmann::json trace = nlohmann::json::parse(std::ifstream(path));
  std::string_view name = file_name(path);
  name = take_until(name, '.');
  for (const double share : {0.5, 0.75, 1.0, 1.5, 2.5, 20.0}) {
    machine.limit = scaled(trace["memory_mib"].get<Bytes>() * kMiB, share);
    Row row;
    for (unsigned order = 0; order < kOrders; ++order) {
      machine.slots = machine.cores = trace["cores"].get<int>() * std::array{2, 1, 4}[order % 3] / 2;
      machine.disk_speed = order < kOrders / 2 ? 1e9 : 3e8;
      std::vector<SimJob> jobs = jobs_of(trace, order);
      const SimResult cold = simulate(jobs, machine);
      std::ranges::for_each(jobs, give_profile);
      const SimResult warm = simulate(jobs, machine);
      const Seconds bound = lower_bound(jobs, machine);
      for (Row* each : {&row, &all}) each->add(cold, warm, bound);
    }
    row.print_as(name, format_bytes(machine.limit));
  }
}

void sweep(std::span<char*> words) {
  SimMachine machine;
  Policy& policy = machine.policy;
  const std::map<std::string_view, double*> numbers = {
      {"headroom", &policy.headroom},   {"parking_lead", &policy.parking_lead}, {"tolerance", &policy.tolerance},

      {"short_job", &policy.short_job}, {"standstill", &policy.standstill},     {"turn", &policy.turn}};
  print("| Trace | Limit | Cold | Warm | Restarts | Kills |\n|---|---|---|---|---|---|\n");
  Row all;
  for (std::string_view word : words) {
    if (word == "--no-parking") {
      machine.can_park = false;
    } else if (word == "--sleeping") {
      machine.sleeps = true;
    } else if (word.starts_with("without=")) {
      policy.without = MemoryRule{leading_number<int>(word.substr(word.find('=') + 1))};
    } else if (contains(word, "=")) {
      double* number = numbers.at(take_until(word, '='));
      *number = std::stod(std::string(word));
    } else {
      sweep_trace(std::string(word), machine, all);
    }
  }
  all.print_as("all", "");
}

}  // namespace

}  // namespace memninja

int main(int argc, char** argv) { memninja::sweep({argv + 1, argv + argc}); }
