// `-t simulate`: a project's time on other machines.

#include <set>

#include "memninja/base/arguments.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/messages.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/record/json.hpp"
#include "memninja/sim/what_if.hpp"
#include "memninja/tools/report_subject.hpp"

namespace memninja {

namespace {

constexpr int kSimulationReportVersion = 1;

struct Prediction {
  Bytes memory;
  int slots;
  std::optional<Seconds> cold;
  std::optional<Seconds> warm;
};

struct Predictions {
  std::vector<Prediction> rows;
  Bytes least;
  Bytes enough;
  int slots;
};

std::vector<int> read_slot_counts(const std::vector<std::string>& words, const BuildRecord& record) {
  std::vector<int> counts;
  counts.reserve(words.size());
  for (const std::string& word : words) counts.push_back(parse_job_count(word, "-j"));
  return counts.empty() ? std::vector{record.header.slots} : counts;
}

/// Both ends, and the powers of two between them.
std::vector<Bytes> sizes_between(Bytes least, Bytes enough) {
  std::set<Bytes> sizes = {least, enough};
  for (Bytes size = 64 * kMiB; size < enough; size *= 2) {
    if (size > least) sizes.insert(size);
  }
  return {sizes.begin(), sizes.end()};
}

void print_predictions_json(const Predictions& all, const BuildRecord& record) {
  const auto seconds = [](std::optional<Seconds> time) { return time ? text("{:.3f}", *time) : "null"; };
  std::string json = text(
      R"({{"version": {}, "directory": {}, "date": {}, "least_memory_bytes": {}, "enough_memory_bytes": {}, "predictions": )",
      kSimulationReportVersion, json_text(record.header.directory), date_as_json(record.date), all.least, all.enough);
  append_json_list(json, all.rows, [&](const Prediction& row) {
    json += text(
        "\n"
        R"({{"memory_bytes": {}, "jobs": {}, "cold_seconds": {}, "warm_seconds": {}}})",
        row.memory, row.slots, seconds(row.cold), seconds(row.warm));
  });
  print(json + "}\n");
}

void print_predictions_table(const Predictions& all, const ReportSubject& subject) {
  const auto line = [](const auto& memory, const auto& slots, const auto& cold, const auto& warm) {
    print(text("{:>10} {:>5} {:>14} {:>14}\n", memory, slots, cold, warm));
  };
  const auto time = [](std::optional<Seconds> seconds) { return seconds ? format_duration(*seconds) : "does not fit"; };
  line("memory", "-j", "first build", "with profiles");
  for (const Prediction& row : all.rows)
    line(format_bytes(row.memory), row.slots == INT32_MAX ? "any" : std::to_string(row.slots), time(row.cold),
         time(row.warm));
  print(
      text("The least memory that finishes at full speed is {}. With less, a file runs from disk or fails.\n"
           "At -j{}, more than {} does not help. The sizes include {} for memninja and its callers.\n"
           "Each job is taken to run as fast as it did, however many run beside it.\nFrom {}\n",
           format_bytes(all.least), all.slots, format_bytes(all.enough), format_bytes(subject.record.held_by_callers),
           subject.title));
}

}  // namespace

int tools::simulate(ToolCall& call) {
  std::vector<std::string> size_words;
  std::vector<std::string> slot_words;
  bool as_json = false;
  SubjectOptions options;
  Arguments arguments("memninja -t simulate", "Predicts the time of a whole build on other machines.");
  arguments.option("--memory", "SIZE", size_words, "The sizes to try, such as 8G,16G");
  arguments.option("-j,--jobs", "N", slot_words, "The job counts to try, such as 4,16");
  arguments.flag("--json", as_json, "Print JSON");
  options.add_to(arguments);
  if (!arguments.parse(call.arguments)) return 0;
  std::vector<Bytes> sizes;
  sizes.reserve(size_words.size());
  for (const std::string& word : size_words) sizes.push_back(parse_size(word, "--memory"));

  const ReportSubject subject = options.find(call);
  const BuildRecord& record = subject.record;
  if (record.by_peak().empty()) fail("no job of {} has ended yet", subject.title);
  const std::vector<int> slot_counts = read_slot_counts(slot_words, record);
  const auto is_unfinished = [](const RecordedJob* job) { return !job->succeeded(); };
  if (std::ranges::any_of(record.by_peak(), is_unfinished))
    report_warning("the recorded build did not finish, so these figures are too low");

  if (subject.unmeasured > 0)
    report_warning(text("{} not measured, so these figures are too low", counted(subject.unmeasured, "compile")));
  const WhatIf what_if(record);
  const int most_slots = std::ranges::max(slot_counts);
  Predictions all{{}, what_if.least_memory(), what_if.enough_memory(most_slots), most_slots};
  for (const Bytes size : sizes.empty() ? sizes_between(all.least, all.enough) : sizes) {
    for (const int slots : slot_counts) {
      all.rows.push_back({size, slots, what_if.time(size, slots, false), what_if.time(size, slots, true)});
    }
  }
  as_json ? print_predictions_json(all, record) : print_predictions_table(all, subject);
  return 0;
}

}  // namespace memninja
