// Reads and writes `.ninja_log`.

#include "memninja/logs/build_log.hpp"

#include <utility>

#include "memninja/base/error.hpp"
#include "memninja/base/hash.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

constexpr std::string_view kBuildLogSignature = "# ninja log v";
constexpr int kOldestBuildLog = 5;
constexpr int kNewestBuildLog = 7;

std::string line_for(const BuildLog::Entry& entry) {
  return text("{}\t{}\t{}\t{}\t{:x}\n", entry.start_ms, entry.end_ms, entry.mtime, entry.path, entry.hash);
}

}  // namespace

BuildLog::BuildLog(Disk& disk, std::string path) : disk_(disk), path_(std::move(path)) {
  FileContent file = disk_.read(path_);
  if (file.error && !file.missing()) fail("loading build log {}: {}", path_, file.error.message());
  content_ = std::move(file.bytes);
  if (!content_.view().empty()) parse(content_.view());
}

void BuildLog::parse(std::string_view content) {
  const int version =
      content.starts_with(kBuildLogSignature) ? leading_number<int>(content.substr(kBuildLogSignature.size())) : 0;
  if (version < kOldestBuildLog || version > kNewestBuildLog) {
    fault_ = version < kOldestBuildLog ? "build log version is too old; starting over"
                                       : "build log version is too new; starting over";
    return;
  }
  version_ = version;
  ends_mid_line_ = !content.ends_with('\n');
  content = content.substr(0, content.rfind('\n') + 1);
  const auto lines = static_cast<std::size_t>(std::ranges::count(content, '\n'));
  entries_.reserve(lines);
  index_.reserve(lines);
  while (!content.empty()) {
    std::string_view line = take_until(content, '\n');
    Entry entry;
    entry.start_ms = leading_number<std::int64_t>(take_until(line, '\t'));
    entry.end_ms = leading_number<std::int64_t>(take_until(line, '\t'));
    entry.mtime = leading_number<Mtime>(take_until(line, '\t'));
    if (line.find('\t') == std::string_view::npos) continue;
    entry.path = take_until(line, '\t');
    entry.hash = leading_number<std::uint64_t>(line, 16);
    remember(entry);
  }
}

void BuildLog::remember(const Entry& entry) {
  ++lines_;
  const std::uint32_t at = index_.insert(entry.path, static_cast<std::uint32_t>(entries_.size()));
  if (at == entries_.size()) {
    entries_.push_back(entry);
  } else {
    entries_[at] = entry;
  }
}

void BuildLog::repair() {
  if (!fault_.empty()) disk_.remove(path_);
}

const BuildLog::Entry* BuildLog::find(std::string_view path) const {
  const std::uint32_t at = index_.find(path);
  return at == StringIndex::kAbsent ? nullptr : &entries_[at];
}

std::uint64_t BuildLog::hash(std::string_view command) const {
  return version_ >= 7 ? rapid_hash(command) : murmur_hash(command);
}

bool BuildLog::matches(const Entry& entry, std::string_view command) const {
  return entry.hash == hash(command) || entry.hash == murmur_hash(command);
}

std::string BuildLog::header() const { return text("{}{}\n", kBuildLogSignature, version_); }

void BuildLog::record(Entry entry) {
  std::string lines;
  if (!file_) {
    file_ = disk_.open_for_append(path_);
    if (disk_.identity(path_).size == 0) {
      lines = header();
    } else if (ends_mid_line_) {
      lines = "\n";
    }
  }
  file_->append(lines + line_for(entry));
  ends_mid_line_ = false;
  entry.path = arena_.keep(entry.path);
  remember(entry);
}

void BuildLog::rewrite(const std::function<bool(Entry&)>& keep) {
  if (entries_.empty()) return;
  close();
  std::vector<Entry> all = std::exchange(entries_, {});
  index_ = {};
  lines_ = 0;
  std::string content = header();
  for (Entry& entry : all) {
    if (!keep(entry)) continue;
    remember(entry);
    content += line_for(entry);
  }
  disk_.replace(path_, ".recompact", content);
  ends_mid_line_ = false;
}

}  // namespace memninja
