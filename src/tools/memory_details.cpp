// `-t memory FILE`: why one file is heavy.

#include "memninja/base/messages.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/toolchain/advice.hpp"
#include "memninja/tools/memory_report.hpp"

namespace memninja {

namespace {

constexpr int kChartRows = 8;
constexpr int kChartColumns = 64;

void print_chart(const Curve& curve) {
  const Bytes peak = curve.peak();
  const Seconds step = curve.duration / kChartColumns;
  for (int row = kChartRows; row > 0 && peak > 0; --row) {
    std::string line = text("{:>10} |", row % (kChartRows / 2) == 0 ? format_bytes(peak * row / kChartRows) : "");
    for (int column = 0; column < kChartColumns; ++column)
      line += ratio(curve.peak_between(column * step, (column + 1) * step), peak) * kChartRows > row - 0.5 ? '#' : ' ';
    print(line.substr(0, line.find_last_not_of(' ') + 1) + '\n');
  }
  print(text("{:>10} +{}\n{:>12}{:>{}}\n", "", std::string(kChartColumns, '-'), 0, format_duration(curve.duration),
             kChartColumns));
}

}  // namespace

bool is_job_for(const RecordedJob& job, std::string_view name, const std::string& directory) {
  std::string wanted = canonical_path(name);
  if (is_absolute(wanted) && job.output != wanted && !job.command.ends_with(wanted))
    wanted = relative_path(directory, wanted);
  while (wanted.starts_with("../")) wanted.erase(0, 3);
  wanted = comparable_path(wanted);
  const auto ends_in_name = [&](std::string_view given) {
    const std::string words = comparable_path(given);
    return words == wanted || ends_with_any(words, {"/" + wanted, " " + wanted});
  };
  // A command's summary ends in its source.
  return ends_in_name(job.output) || ends_in_name(job.command);
}

void print_job_details(const RecordedJob& job) {
  print(text("{}: {} in {}{}\n  {}\n\n", printable(job.output), format_bytes(job.peak()),
             format_duration(job.curve.duration), job.succeeded() ? "" : ", and it did not finish",
             printable(job.command)));
  print_chart(job.curve);
  const auto row = [](const auto& peak, const auto& time, const auto& stage, const auto& architecture) {
    print(text("{:>10} {:>12}  {:<12} {}\n", peak, time, stage, architecture));
  };
  print("\n");
  if (!job.stages.empty()) row("peak", "time", "stage", "architecture");
  for (const Stage& stage : job.stages)
    row(format_bytes(stage.curve.peak()), format_duration(stage.curve.duration), printable(stage.program),
        stage.architecture.empty() ? "-" : printable(stage.architecture));
  if (!job.process.empty())
    print(text("\nThe peak is in {}. What to try: {}.\n", printable(job.process),
               how_to_need_less(job.process, read_command(job.command))));
  print("\n");
}

}  // namespace memninja
