// Finds what a report is about: a whole project, its last build, or the last command of `memninja-run`.

#pragma once

#include "memninja/base/arguments.hpp"
#include "memninja/record/record.hpp"
#include "memninja/tools/tool.hpp"

namespace memninja {

struct ReportSubject {
  BuildRecord record{};
  /// Such as `the last build in /src/build, 2027-01-01 09:30`.
  std::string title{};
  /// How many compiles have no figures for their source as it is now, because they have not run or were hits in a
  /// compiler cache.
  int unmeasured = 0;
  /// A later command of `memninja-run` built nothing.
  bool is_outdated = false;
};

struct SubjectOptions {
  bool last_build = false;
  bool last_run = false;

  void add_to(Arguments& arguments);
  /// Throws if there is nothing to report on.
  [[nodiscard]] ReportSubject find(ToolCall& call) const;
};

/// In the user's time zone.
std::string format_date(Mtime date);
/// `null` for 0.
std::string date_as_json(Mtime date);

}  // namespace memninja
