// One JSON object on each line: the header, then jobs and memory samples in the order that they came.

#include "memninja/record/record_file.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "memninja/base/error.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/private_files.hpp"
#include "memninja/record/json.hpp"
#include "memninja/toolchain/shell_words.hpp"

namespace memninja {

namespace {

constexpr int kRecordVersion = 1;
constexpr std::size_t kRecordedCommandSize = 600;

void append_intervals(std::string& out, const std::vector<Interval>& intervals) {
  append_json_list(out, intervals,
                   [&](const Interval& interval) { out += text("[{:.4f},{:.4f}]", interval.from, interval.to); });
}

std::vector<Interval> intervals_from(const nlohmann::json& list) {
  std::vector<Interval> intervals;
  for (const nlohmann::json& pair : list) intervals.push_back({pair.at(0), pair.at(1)});
  return intervals;
}

RecordedJob job_from(const nlohmann::json& line, const RecordHeader& header) {
  RecordedJob job{.id = line.at("job"), .needs = line.at("needs")};
  if (!line.contains("runs")) return job;
  job.output = line.at("output");
  job.command = line.at("command");
  job.process = line.at("process");
  job.job_class = std::clamp(line.at("class").get<JobClass>(), JobClass::kConsole, JobClass::kCompiler);
  job.family = line.at("family");
  if (line.at("pool") < header.pool_depths.size()) job.pool = {line.at("pool")};
  job.lanes = std::max(line.at("lanes").get<int>(), 1);
  job.first_guess = line.at("guess");
  job.waits = intervals_from(line.at("waits"));
  job.nested_builds = line.value("nested", job.nested_builds);
  job.curve.duration = line.at("seconds");
  for (const Bytes kib : line.at("kib")) job.curve.steps.push_back(kib * kKiB);
  if (job.curve.steps.empty()) job.curve.steps = {0};
  for (const nlohmann::json& run : line.at("runs")) {
    const Outcome outcome = std::clamp(run.at("outcome").get<Outcome>(), Outcome::kSucceeded, Outcome::kNotStarted);
    job.runs.push_back({{run.at("from"), run.at("to")},
                        std::max(run.at("threads").get<int>(), 1),
                        outcome,
                        run.at("peak"),
                        intervals_from(run.at("pauses"))});
  }
  return job;
}

RecordHeader header_from(std::string_view line) {
  const auto header = nlohmann::json::parse(line);
  if (header.at("version") != kRecordVersion)
    fail("its version is {}, and this memninja reads version {}", header["version"].dump(), kRecordVersion);
  return {header.at("directory"), header.at("started"), std::max(header.at("slots").get<int>(), 1), header.at("pools")};
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && name != "arch" &&
         std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
}

/// Quick, since most commands have `=` only in flags.
bool may_set_variable(std::string_view command) {
  for (std::size_t at = command.find('='); at != std::string_view::npos; at = command.find('=', at + 1)) {
    if (command[command.find_last_of(" \t\n;&|(", at) + 1] != '-') return true;
  }
  return false;
}

/// Nothing if the word sets no variable.
std::optional<std::string> without_values(const ShellWord& word) {
  const std::size_t equals = word.value.find('=');
  if (equals == std::string::npos) return std::nullopt;
  if (const std::string name = word.value.substr(0, equals); is_variable_name(name)) return name + "=...";
  // A quoted word may be a script, as after `sh -c`.
  const std::string script = word.size > word.value.size() ? recordable_command(word.value) : word.value;
  return script == word.value ? std::nullopt : std::optional(text("'{}'", script));
}

}  // namespace

RecordWriter::RecordWriter(const std::vector<std::string>& paths, const RecordHeader& header) {
  for (const std::string& path : paths) {
    real_disk().remove(path);
    if (auto file = open_private_file(path)) files_.push_back(std::move(file));
  }
  unwritten_ = text(R"({{"version":{},"directory":{},"started":{:.4f},"slots":{},"pools":)", kRecordVersion,
                    json_text(header.directory), header.started, header.slots);
  append_json_numbers(unwritten_, header.pool_depths);
  unwritten_ += "}\n";
}

RecordWriter::~RecordWriter() {
  write_sample();
  flush();
}

void RecordWriter::add(const RecordedJob& job) {
  std::string& out = unwritten_;
  out += text(R"({{"job":{},"needs":)", job.id);
  append_json_numbers(out, job.needs);
  if (!job.runs.empty()) {
    out += text(
        R"(,"output":{},"command":{},"process":{},"class":{},"family":{},"pool":{},"lanes":{},"guess":{},"seconds":{:.4f},"kib":)",
        json_text(job.output), json_text(job.command), json_text(job.process), static_cast<int>(job.job_class),
        job.family, job.pool.value, job.lanes, job.first_guess, job.curve.duration);
    append_json_list(out, job.curve.steps, [&](Bytes step) { out += std::to_string(step / kKiB); });
    if (!job.nested_builds.empty()) {
      out += R"(,"nested":)";
      append_json_list(out, job.nested_builds, [&](const std::string& directory) { out += json_text(directory); });
    }
    out += R"(,"waits":)";
    append_intervals(out, job.waits);
    out += R"(,"runs":)";
    append_json_list(out, job.runs, [&](const RecordedRun& run) {
      out += text(R"({{"from":{:.4f},"to":{:.4f},"threads":{},"outcome":{},"peak":{},"pauses":)", run.time.from,
                  run.time.to, run.threads, static_cast<int>(run.outcome), run.peak);
      append_intervals(out, run.pauses);
      out += '}';
    });
  }
  out += "}\n";
  if (out.size() > 64 * kKiB) flush();
}

void RecordWriter::add(const MemorySample& sample) {
  if (!highest_ || sample.used >= highest_->used) highest_ = sample;
  if (sample.time < sample_due_) return;
  write_sample();
  sample_due_ = sample.time + std::max(0.02, sample.time / 1000);
  if (sample.time < flush_due_) return;
  if (sample.time >= 1) flush();
  flush_due_ = sample.time + 1;
}

void RecordWriter::write_sample() {
  if (highest_) unwritten_ += text("{{\"memory\":[{:.4f},{},{}]}}\n", highest_->time, highest_->used, highest_->budget);
  highest_.reset();
}

void RecordWriter::flush() {
  for (const auto& file : files_) file->append(unwritten_);
  unwritten_.clear();
}

BuildRecord read_record(const std::string& path) {
  const FileContent file = real_disk().read(path);
  std::string_view lines = file.bytes.view();
  BuildRecord record;
  try {
    if (file.error) throw Error(file.error.message());
    record.header = header_from(take_until(lines, '\n'));
  } catch (const std::exception& error) {
    fail("cannot read the record '{}': {}", path, printable(error.what()));
  }
  while (!lines.empty()) {
    try {
      const auto line = nlohmann::json::parse(take_until(lines, '\n'));
      if (const auto sample = line.find("memory"); sample != line.end()) {
        record.memory.push_back({sample->at(0), sample->at(1), sample->at(2)});
      } else {
        record.jobs.push_back(job_from(line, record.header));
      }
    } catch (const nlohmann::json::exception&) {
      continue;  // A full disk or a kill cut this line short.
    }
  }
  record.jobs = in_dependency_order(std::move(record.jobs));
  return record;
}

BuildRecord with_nested_builds(BuildRecord record) {
  std::set<std::string> seen = {record.header.directory};
  const Seconds end = record.header.started + record.duration();
  // Appending adds jobs, whose own nested builds are thus reached too.
  for (std::size_t i = 0; i < record.jobs.size(); ++i) {
    for (const std::string& directory : std::vector(record.jobs[i].nested_builds)) {
      const std::string path = join_path(directory, kRecordName);
      if (directory.empty() || !seen.insert(directory).second || real_disk().identity(path).size == 0) continue;
      BuildRecord nested = read_record(path);
      // Someone may have built there since.
      if (nested.header.started < record.header.started || nested.header.started > end) continue;
      for (RecordedJob& job : nested.jobs) job.output = join_path(directory, job.output);
      record.append(std::move(nested));
    }
  }
  return record;
}

std::string recordable_command(std::string_view command) {
  const std::string_view head = command.substr(0, kRecordedCommandSize);
  std::string kept;
  std::size_t copied = 0;
  for (const auto& simple : split_shell_line(may_set_variable(head) ? head : "")) {
    for (const ShellWord& word : simple) {
      const std::optional<std::string> masked = without_values(word);
      if (!masked) continue;
      kept.append(head.substr(copied, word.offset - copied)).append(*masked);
      copied = std::min(word.offset + word.size, head.size());
    }
  }
  return kept.append(head.substr(copied)).append(head.size() < command.size() ? "..." : "");
}

}  // namespace memninja
