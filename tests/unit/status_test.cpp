// The status line.

#include "memninja/status/line_printer.hpp"
#include "memninja/status/status_format.hpp"
#include "support.hpp"

namespace memninja {

TEST_CASE("status placeholders") {
  const Progress progress{
      .total = 8, .started = 3, .finished = 2, .running = 1, .elapsed = 3700, .memory = {kGiB, 2 * kGiB, 4, 1, 61}};
  CHECK(format_status("%s %f %t %u %r %p %w %W %%", progress) == "3 2 8 5 1  25% 1:01:40 ? %");
  CHECK(format_status("%{used}/%{budget} %{waiting} %{paused} %{left}", progress) == "1.0 GiB/2.0 GiB 4 1 01:01");
  CHECK(error_of([&] { format_status("%{nope}", progress); }) == "unknown placeholder '%{nope}' in $NINJA_STATUS");
}

TEST_CASE("a long line loses its middle and keeps its colours") {
  CHECK(elide_middle("0123456789", 10) == "0123456789");
  CHECK(elide_middle("0123456789", 8) == "01...789");
  CHECK(elide_middle("0123\x1B[31m456789", 8) == "01...\x1B[31m789");
  CHECK(elide_middle("0123456789", 2) == "..");
}

}  // namespace memninja
