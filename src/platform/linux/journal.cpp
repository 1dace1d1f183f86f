// After the header, `+PID.JOB TAB MTIME TAB PATH` is an output of a job that starts and `-PID.JOB` is that job's end.
#include "memninja/platform/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "memninja/base/diagnostics.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

namespace {

constexpr std::string_view kJournalHeader = "# memninja journal v1\n";
/// Every live build shares a lock on one byte, and every guardian on another.
constexpr long kBuildByte = 0;
constexpr long kGuardianByte = 1;

/// Returns those that stay, such as directories with files in them.
std::vector<std::string> remove_unfinished_outputs(const std::string& path) {
  Disk& disk = real_disk();
  const FileContent file = disk.read(path);
  std::string_view lines = file.bytes.view();
  if (!lines.starts_with(kJournalHeader)) return {};
  std::multimap<std::string_view, Journal::Output> unfinished;
  for (lines = lines.substr(0, lines.rfind('\n') + 1); !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    if (line.starts_with('-')) unfinished.erase(line.substr(1));
    if (!line.starts_with('+')) continue;
    const std::string_view job = take_until(line, '\t').substr(1);
    const auto before = leading_number<Mtime>(take_until(line, '\t'));
    unfinished.emplace(job, Journal::Output{line, before});
  }
  std::vector<std::string> survivors;
  for (const auto& [job, output] : unfinished) {
    const bool was_written = disk.identity(output.path).inode != 0 && disk.mtime(output.path) != output.before;
    if (was_written && disk.remove(output.path)) survivors.emplace_back(output.path);
  }
  return survivors;
}

}  // namespace

Journal::Journal(std::string path)
    : path_(std::move(path)), file_(path_, O_RDWR | O_CREAT | O_APPEND), process_(::getpid()) {
  if (!file_.try_lock(kBuildByte, false)) diagnose("{} is not locked", path_);
  append(std::string(kJournalHeader));
}

Journal::~Journal() {
  if (file_ && !file_.is_locked_elsewhere(kBuildByte)) ::unlink(path_.c_str());
}

void Journal::append(const std::string& lines) {
  if (const std::error_code error = file_.write_all(lines)) diagnose("writing {}: {}", path_, error.message());
}

void Journal::begin(std::uint32_t job, std::span<const Output> outputs) {
  std::string lines;
  for (const Output& output : outputs) lines += text("+{}.{}\t{}\t{}\n", process_, job, output.before, output.path);
  append(lines);
}

void Journal::end(std::uint32_t job) { append(text("-{}.{}\n", process_, job)); }

Descriptor Journal::open_for_guardian() const {
  Descriptor file(path_, O_RDONLY);
  return file.try_lock(kGuardianByte, false) ? std::move(file) : Descriptor();
}

std::optional<std::vector<std::string>> Journal::recover(const std::string& path) {
  const Descriptor file(path, O_RDONLY);
  if (!file || file.is_locked_elsewhere(kBuildByte)) return std::nullopt;
  // The guardian may still be ending the jobs.
  for (int waited_ms = 0; waited_ms < 5000 && file.is_locked_elsewhere(kGuardianByte); ++waited_ms) ::usleep(1000);
  auto survivors = remove_unfinished_outputs(path);
  ::unlink(path.c_str());
  return survivors;
}

void Journal::recover_as_guardian(const std::string& path) {
  const Descriptor file(path, O_RDWR);
  // The dead build's locks may outlast its pipe by a moment.
  for (int waited_ms = 0; waited_ms < 100 && file.is_locked_elsewhere(kBuildByte); ++waited_ms) ::usleep(1000);
  if (!file || file.is_locked_elsewhere(kBuildByte)) return;
  // What stays is left for the next build to deal with.
  if (!remove_unfinished_outputs(path).empty()) return;
  // The empty file tells a build that has started meanwhile to look at the disk again.
  if (::ftruncate(file.get(), 0) != 0) diagnose("{} was not emptied", path);
}

}  // namespace memninja
