// `-t memory`: a project's jobs, heaviest first, and the gates on them.

#include <nlohmann/json.hpp>

#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/profile/stage_format.hpp"
#include "memninja/record/json.hpp"
#include "memninja/status/status_format.hpp"
#include "memninja/tools/memory_report.hpp"

namespace memninja {

namespace {

constexpr int kMemoryReportVersion = 1;

struct MemoryReport {
  ReportSubject subject{};
  std::optional<Baseline> baseline{};
  /// The jobs to show.
  std::vector<const RecordedJob*> jobs{};
};

Seconds length_of(const std::vector<Interval>& intervals) {
  Seconds sum = 0;
  for (const Interval& interval : intervals) sum += interval.to - interval.from;
  return sum;
}

std::string outcome_note(const RecordedJob& job) {
  const Outcome outcome = job.runs.back().outcome;
  return outcome == Outcome::kSucceeded ? "" : text(" ({})", name_of(outcome));
}

void print_memory_json(const MemoryReport& report, bool with_stages) {
  const BuildRecord& record = report.subject.record;
  const MemorySample peak = record.peak();
  std::string json = text(
      R"({{"version": {}, "directory": {}, "date": {}, "seconds": {:.3f}, "peak_bytes": {}, "budget_bytes": {}, "limit_bytes": {}, "unmeasured": {}, "omitted": {}, "running": )",
      kMemoryReportVersion, json_text(record.header.directory), date_as_json(record.date), record.duration(), peak.used,
      peak.budget, peak.limit, report.subject.unmeasured, record.by_peak().size() - report.jobs.size());
  append_json_list(json, record.running, [&](const LiveJob& job) {
    json += json_line({{"name", job.name}, {"seconds", job.age}, {"bytes", job.size}, {"state", job.state}});
  });
  json += R"(, "jobs": )";
  append_json_list(json, report.jobs, [&](const RecordedJob* job) {
    const RecordedRun& last = job->runs.back();
    json += text(
        "\n"
        R"({{"output": {}, "peak_bytes": {}, "seconds": {:.3f}, "runs": {}, "threads": {}, "process": {}, "outcome": "{}", "held_seconds": {:.3f}, "parked_seconds": {:.3f})",
        json_text(job->output), job->peak(), job->curve.duration, job->runs.size(), last.threads,
        json_text(job->process), name_of(last.outcome), length_of(last.holds), length_of(last.parks));
    if (const auto before = report.baseline ? report.baseline->peak_of(*job) : std::nullopt)
      json += text(R"(, "baseline_bytes": {})", *before);
    if (with_stages) json += R"(, "stages": )" + json_line(stages_to_json(job->stages));
    json += '}';
  });
  print(json + "}\n");
}

void print_memory_table(const MemoryReport& report) {
  const auto row = [&](const auto& peak, const auto& change, const auto& time, const auto& held, const auto& parked,
                       const auto& runs, const auto& process, const auto& output) {
    print(text("{:>10}{} {:>9} {:>9} {:>9} {:>4}  {:<15} {}\n", peak, report.baseline ? text(" {:>7}", change) : "",
               time, held, parked, runs, process, output));
  };
  const auto time_in = [](const std::vector<Interval>& intervals) {
    return intervals.empty() ? "-" : format_duration(length_of(intervals));
  };
  if (!report.jobs.empty()) row("peak", "change", "time", "held", "parked", "runs", "process", "output");
  for (const RecordedJob* job : report.jobs) {
    row(format_bytes(job->peak()), report.baseline ? report.baseline->change_of(*job) : "",
        format_duration(job->curve.duration), time_in(job->runs.back().holds), time_in(job->runs.back().parks),
        job->runs.size(), job->process.empty() ? "-" : printable(job->process),
        printable(job->output) + outcome_note(*job));
  }
}

void print_memory_footer(const ReportSubject& subject) {
  const BuildRecord& record = subject.record;
  print(text("{} of {}\n", counted(record.by_peak().size(), "job"), subject.title));
  if (subject.unmeasured > 0) print(text("{} not measured, or edited since\n", counted(subject.unmeasured, "compile")));
  if (!record.running.empty()) {
    print("Running now:\n");
    for (const LiveJob& job : record.running) print(describe_live_job(job) + '\n');
  } else if (!record.memory.empty()) {
    print(text("The last build took {}, and at most {} under a limit of {}\n", format_duration(record.duration()),
               format_bytes(record.peak().used), format_bytes(record.peak().limit)));
  }
}

/// In a code span, no name can become a link, a mention or markup.
std::string markdown_code(std::string_view words) {
  std::string span = "`";
  for (const char byte : printable(words))
    span += byte == '`' ? "'" : byte == '\\' ? "/" : byte == '|' ? "\\|" : std::string(1, byte);
  return span + '`';
}

void print_memory_markdown(const MemoryReport& report) {
  const auto& baseline = report.baseline;
  print(baseline ? "| File | Before | Peak | Change | Time |\n|---|--:|--:|--:|--:|\n"
                 : "| File | Peak | Time |\n|---|--:|--:|\n");
  for (const RecordedJob* job : report.jobs) {
    std::string peak = format_bytes(job->peak());
    if (baseline) {
      const std::optional<Bytes> before = baseline->peak_of(*job);
      peak = text("{} | {} | {}", before ? format_bytes(*before) : "", peak, baseline->change_of(*job));
    }
    print(text("| {}{} | {} | {} |\n", markdown_code(job->output), outcome_note(*job), peak,
               format_duration(job->curve.duration)));
  }
  print(text("\n{}\n", markdown_code(report.subject.title)));
}

/// A gate that has nothing to judge must not pass.
void check_that_gate_can_judge(const ReportSubject& subject) {
  if (subject.is_outdated) fail("the last command of memninja-run compiled nothing, so there is nothing to judge");
  if (subject.unmeasured == 0) return;
  const bool has_compile = std::ranges::any_of(subject.record.by_peak(), [](const RecordedJob* job) {
    return job->runs.back().outcome != Outcome::kCached && !read_command(job->command).source.empty();
  });
  if (!has_compile)
    fail("no compile has been measured, so there is nothing to judge; keep the profiles along with the compiler cache");
  report_warning(text("{} cannot be judged: edited since, not built by memninja, or found in a compiler cache",
                      counted(subject.unmeasured, "compile")));
}

/// Returns whether all jobs pass.
bool judge(const MemoryReport& report, Bytes allowed, std::optional<double> allowed_growth) {
  check_that_gate_can_judge(report.subject);
  bool passes = true;
  for (const RecordedJob* job : report.jobs) {
    const std::string took = text("{} took {}", printable(job->output), format_bytes(job->peak()));
    const bool has_grown = allowed_growth && report.baseline->has_grown(*job, *allowed_growth);
    if (job->peak() > allowed) report_error(text("{}, which is above {}", took, format_bytes(allowed)));
    if (has_grown)
      report_error(text("{}, up from {} ({})", took, format_bytes(*report.baseline->peak_of(*job)),
                        report.baseline->change_of(*job)));
    passes = passes && !has_grown && job->peak() <= allowed;
  }
  if (allowed_growth && std::ranges::none_of(report.jobs, [&](const RecordedJob* job) {
        return report.baseline->peak_of(*job).has_value();
      }))
    fail("the baseline has none of these files, so it is another project's");
  return passes;
}

struct MemoryRequest {
  SubjectOptions subject{};
  std::string file{};
  std::optional<std::string> baseline{};
  bool as_json = false;
  bool as_markdown = false;
  std::size_t top = SIZE_MAX;
  Bytes allowed = kUnlimited;
  std::optional<double> allowed_growth{};
};

/// Returns nothing if it has printed the help.
std::optional<MemoryRequest> read_memory_request(const ToolCall& call) {
  MemoryRequest request;
  std::string top;
  std::string fail_above;
  std::string fail_growth;
  std::string baseline;
  Arguments arguments("memninja -t memory", "Lists the project's jobs by their last real runs, heaviest first.");
  arguments.option("file", "FILE", request.file, "A source or an output: show its curve, its stages and what to try");
  arguments.option("--top", "N", top, "List only the heaviest N");
  arguments.flag("--json", request.as_json, "Print JSON");
  arguments.flag("--markdown", request.as_markdown, "Print a Markdown table");
  arguments.option("--fail-above", "SIZE", fail_above, "Exit with 1 if a job took more than this, such as 4G");
  arguments.option("--baseline", "FILE", baseline, "Compare with what --json printed earlier");
  arguments.option("--fail-growth", "PERCENT", fail_growth, "Exit with 1 if a job grew by more than this, such as 25%");
  request.subject.add_to(arguments);
  if (!arguments.parse(call.arguments)) return std::nullopt;
  if (arguments.has("--top")) {
    request.top = parse_number<std::size_t>(trim(top)).value_or(0);
    if (request.top == 0) fail("--top must be a number from 1 up, not '{}'", printable(top));
  }
  if (arguments.has("--fail-above")) request.allowed = parse_size(fail_above, "--fail-above");
  if (arguments.has("--fail-growth")) request.allowed_growth = parse_growth(fail_growth);
  if (arguments.has("--baseline")) request.baseline = baseline;
  if (request.allowed_growth && !request.baseline) fail("--fail-growth needs --baseline FILE");
  if (request.as_json && request.as_markdown) fail("give either --json or --markdown");
  return request;
}

}  // namespace

int tools::memory(ToolCall& call) {
  const std::optional<MemoryRequest> request = read_memory_request(call);
  if (!request) return 0;
  MemoryReport report{request->subject.find(call)};
  if (request->baseline) report.baseline.emplace(call.disk, *request->baseline, report.subject.record.header.directory);
  report.jobs = report.subject.record.by_peak();
  const bool is_for_file = !request->file.empty();
  std::erase_if(report.jobs, [&](const RecordedJob* job) {
    return is_for_file && !is_job_for(*job, request->file, report.subject.record.header.directory);
  });
  if (is_for_file && report.jobs.empty())
    fail("'{}' has no figures in {}", printable(request->file), report.subject.title);

  const std::vector<const RecordedJob*> judged = report.jobs;
  report.jobs.resize(std::min(report.jobs.size(), request->top));
  if (request->as_json) {
    print_memory_json(report, is_for_file);
  } else if (request->as_markdown) {
    print_memory_markdown(report);
  } else if (is_for_file) {
    for (const RecordedJob* job : report.jobs) print_job_details(*job);
    print(text("From {}\n", report.subject.title));
  } else {
    print_memory_table(report);
    print_memory_footer(report.subject);
  }
  report.jobs = judged;
  const bool is_gate = request->allowed < kUnlimited || request->allowed_growth;
  return !is_gate || judge(report, request->allowed, request->allowed_growth) ? 0 : 1;
}

}  // namespace memninja
