// `-t memory`: the last build's jobs, heaviest first.

#include "memninja/base/arguments.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/record/json.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

namespace {

constexpr int kMemoryReportVersion = 1;

Seconds length_of(const std::vector<Interval>& intervals) {
  Seconds sum = 0;
  for (const Interval& interval : intervals) sum += interval.to - interval.from;
  return sum;
}

void print_memory_json(const BuildRecord& record) {
  std::string json =
      text(R"({{"version": {}, "directory": {}, "seconds": {:.3f}, "peak_bytes": {}, "budget_bytes": {}, "jobs": )",
           kMemoryReportVersion, json_text(record.header.directory), record.duration(), record.peak().used,
           record.peak().budget);
  append_json_list(json, record.by_peak(), [&](const RecordedJob* job) {
    const RecordedRun& last = job->runs.back();
    json += text(
        "\n"
        R"({{"output": {}, "peak_bytes": {}, "seconds": {:.3f}, "runs": {}, "threads": {}, "process": {}, "outcome": "{}", "held_seconds": {:.3f}, "parked_seconds": {:.3f}}})",
        json_text(job->output), job->peak(), job->curve.duration, job->runs.size(), last.threads,
        json_text(job->process), name_of(last.outcome), length_of(last.holds), length_of(last.parks));
  });
  print(json + "}\n");
}

void print_memory_table(const BuildRecord& record) {
  const auto row = [](auto peak, auto time, auto held, auto parked, auto runs, auto process, auto output) {
    print(text("{:>10} {:>9} {:>9} {:>9} {:>4}  {:<15} {}\n", peak, time, held, parked, runs, process, output));
  };
  const auto time_in = [](const std::vector<Interval>& intervals) {
    return intervals.empty() ? "-" : format_duration(length_of(intervals));
  };
  const std::vector<const RecordedJob*> jobs = record.by_peak();
  row("peak", "time", "held", "parked", "runs", "process", "output");
  for (const RecordedJob* job : jobs) {
    const std::string note = job->succeeded() ? "" : text(" ({})", name_of(job->runs.back().outcome));
    row(format_bytes(job->peak()), format_duration(job->curve.duration), time_in(job->runs.back().holds),
        time_in(job->runs.back().parks), job->runs.size(), job->process.empty() ? "-" : printable(job->process),
        printable(job->output) + note);
  }
  print(text("{} in {}; together at most {} of a {} budget\n", counted(jobs.size(), "job"),
             format_duration(record.duration()), format_bytes(record.peak().used), format_bytes(record.peak().budget)));
}

}  // namespace

int tools::memory(ToolCall& call) {
  bool as_json = false;
  bool last_run = false;
  std::string fail_above;
  Arguments arguments("memninja -t memory", "Lists the last build's jobs, heaviest first.");
  arguments.flag("--json", as_json, "Print JSON");
  arguments.option("--fail-above", "SIZE", fail_above, "Exit with 1 if a job took more than this, such as 4G");
  arguments.flag("--last-run", last_run, kLastRunHelp);
  if (!arguments.parse(call.arguments)) return 0;
  const Bytes allowed = arguments.has("--fail-above") ? parse_size(fail_above, "--fail-above") : kUnlimited;

  const BuildRecord record = call.record(last_run);
  as_json ? print_memory_json(record) : print_memory_table(record);
  int exit_code = 0;
  for (const RecordedJob* job : record.by_peak()) {
    if (job->peak() <= allowed) break;
    report_error(text("{} took {}, which is above {}", printable(job->output), format_bytes(job->peak()),
                      format_bytes(allowed)));
    exit_code = 1;
  }
  return exit_code;
}

}  // namespace memninja
