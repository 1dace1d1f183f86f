// Sizes and times: their types, and how they are read and printed.

#include "memninja/base/units.hpp"

#include <chrono>
#include <cmath>
#include <optional>

#include "memninja/base/error.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

std::optional<MemoryAmount> read_amount(std::string_view words) {
  const std::string lower = lower_case(trim(words));
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const auto number = parse_number<double>(std::string_view(lower).substr(0, digits));
  std::string_view unit = trim(std::string_view(lower).substr(digits));
  if (unit.starts_with("\xc2\xa0")) unit.remove_prefix(2);  // The no-break space of text copied from a page.
  if (!number || *number <= 0) return std::nullopt;
  if (unit == "%") return *number <= 100 ? std::optional(MemoryAmount{.share = *number / 100}) : std::nullopt;

  double bytes = *number;
  // A bare `8` could mean anything; a bare number of a million or more can only be bytes.
  if (unit.empty() && bytes < kMiB) return std::nullopt;
  if (!is_one_of(unit, {"", "b"})) {
    const std::size_t power = std::string_view("kmgt").find(unit[0]);
    if (power == std::string_view::npos || !is_one_of(unit.substr(1), {"", "b", "i", "ib"})) return std::nullopt;
    bytes *= std::pow(1024.0, static_cast<double>(power + 1));
  }
  if (bytes < 1 || bytes > static_cast<double>(kUnlimited)) return std::nullopt;
  return MemoryAmount{.bytes = static_cast<Bytes>(bytes)};
}

}  // namespace

MemoryAmount parse_memory_amount(std::string_view words, std::string_view origin) {
  if (const auto amount = read_amount(words)) return *amount;
  fail("cannot read {} value '{}': give a size with its unit, such as 8G, 1.5G or 512M, or a share, such as 75%",
       origin, printable(words));
}

Bytes parse_size(std::string_view words, std::string_view origin) {
  if (const auto amount = read_amount(words); amount && amount->bytes > 0) return amount->bytes;
  fail("cannot read {} value '{}': give a size with its unit, such as 8G, 1.5G or 512M", origin, printable(words));
}

int parse_job_count(std::string_view words, std::string_view origin) {
  const auto count = parse_number<int>(trim(words));
  if (!count || *count < 0) fail("{} must be a number of jobs, such as 8, not '{}'", origin, printable(words));
  return *count > 0 ? *count : INT32_MAX;
}

std::string format_bytes(Bytes bytes) {
  if (bytes >= kGiB) return text("{:.1f} GiB", ratio(bytes, kGiB));
  return text("{:.0f} MiB", ratio(std::max<Bytes>(bytes, 0), kMiB));
}

std::string format_duration(Seconds duration) {
  if (duration < 59.95) return text("{:.1f} s", duration);
  const long whole = std::lround(duration);
  if (whole < 3600) return text("{} min {:02} s", whole / 60, whole % 60);
  return text("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

Seconds monotonic_now() {
  return std::chrono::duration<Seconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace memninja
