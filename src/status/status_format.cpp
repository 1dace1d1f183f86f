// Expands the placeholders of NINJA_STATUS.

#include "memninja/status/status_format.hpp"

#include "memninja/base/error.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

/// The finished share of the work, where a job that is not in the log counts as an average one.
double predicted_share(const Progress& progress) {
  const int known = progress.finished + progress.timed;
  if (progress.finished == progress.total) return 1;
  if (known == 0 || progress.finished_work == 0) return 0;
  const Seconds known_work = progress.finished_work + progress.timed_work;
  return progress.finished_work / (known_work / known * progress.total);
}

std::optional<Seconds> remaining_time(const Progress& progress) {
  const double share = predicted_share(progress);
  return share > 0 ? std::optional(std::max(progress.elapsed / share - progress.elapsed, 0.0)) : std::nullopt;
}

std::string as_rate(double count, Seconds time) { return time > 0 ? text("{:.1f}", count / time) : "?"; }

std::string as_seconds(std::optional<Seconds> time) { return time ? text("{:.3f}", *time) : "?"; }

std::string as_clock(std::optional<Seconds> time) {
  if (!time) return "?";
  const auto whole = static_cast<long long>(*time);
  return whole >= 3600 ? text("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
                       : text("{:02}:{:02}", whole / 60, whole % 60);
}

std::string ninja_placeholder(char letter, const Progress& progress) {
  const auto& recent = progress.recent_ends;
  switch (letter) {
    case '%': return "%";
    case 's': return std::to_string(progress.started);
    case 'f': return std::to_string(progress.finished);
    case 't': return std::to_string(progress.total);
    case 'u': return std::to_string(progress.total - progress.started);
    case 'r': return std::to_string(progress.running);
    case 'p': return text("{:3}%", progress.total > 0 ? 100LL * progress.finished / progress.total : 0);
    case 'P': return text("{:3}%", static_cast<int>(100 * predicted_share(progress)));
    case 'o': return as_rate(progress.finished, progress.elapsed);
    case 'c': return as_rate(static_cast<double>(recent.size()), recent.empty() ? 0 : recent.back() - recent.front());
    case 'e': return as_seconds(progress.elapsed);
    case 'E': return as_seconds(remaining_time(progress));
    case 'w': return as_clock(progress.elapsed);
    case 'W': return as_clock(remaining_time(progress));
    default: fatal("unknown placeholder '%{}' in $NINJA_STATUS", letter);
  }
}

std::string memory_placeholder(std::string_view name, const MemoryStatus& memory) {
  if (name == "used") return format_bytes(memory.used);
  if (name == "budget") return format_bytes(memory.budget);
  if (name == "waiting") return std::to_string(memory.waiting);
  if (name == "paused") return std::to_string(memory.held);
  if (name == "parked") return std::to_string(memory.parked);
  if (name == "left") return as_clock(memory.time_left);
  fatal("unknown placeholder '%{{{}}}' in $NINJA_STATUS", name);
}

}  // namespace

std::string describe_live_job(const LiveJob& job) {
  return text("{:>7} {:>9}  {:<9}  {}", as_clock(job.age), format_bytes(job.size), printable(job.state),
              printable(job.name));
}

std::string MemoryStatus::describe() const {
  std::string words = text("{}/{}", format_bytes(used), format_bytes(budget));
  if (waiting > 0) words += text(", {} waiting", waiting);
  if (held > 0) words += text(", {} held", held);
  if (parked > 0) words += text(", {} parked", parked);
  if (time_left) words += text(", {} left", as_clock(time_left));
  return words;
}

std::string MemoryStatus::describe_for_log() const {
  std::string part = format_bytes(used);
  const std::string whole = format_bytes(budget);
  if (whole.ends_with(part.substr(part.find(' ')))) part.resize(part.find(' '));
  const std::string words = text("{} of {}", part, whole);
  return time_left ? text("{}, about {} min left", words, static_cast<long long>(*time_left / 60) + 1) : words;
}

std::string format_status(std::string_view format, const Progress& progress) {
  std::string line;
  while (contains(format, "%")) {
    line += take_until(format, '%');
    const char letter = format.empty() ? '\0' : format.front();
    format.remove_prefix(format.empty() ? 0 : 1);
    line += letter == '{' && contains(format, "}") ? memory_placeholder(take_until(format, '}'), progress.memory)
                                                   : ninja_placeholder(letter, progress);
  }
  return line += format;
}

}  // namespace memninja
