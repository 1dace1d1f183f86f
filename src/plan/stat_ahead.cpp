// Reads the mtimes of files on a second thread, before the scanner asks for them.

#include "memninja/plan/stat_ahead.hpp"

#include "memninja/base/error.hpp"

namespace memninja {

namespace {
constexpr Mtime kNotStatted = INT64_MIN;
}

StatAhead::StatAhead(Disk& disk, const DepsLog& deps) : disk_(disk), deps_(deps), mtimes_(deps.path_count()) {
  for (auto& mtime : mtimes_) mtime.store(kNotStatted, std::memory_order_relaxed);
}

void StatAhead::fill(const std::stop_token& stop) {
  for (std::size_t i = mtimes_.size(); i-- > 0 && !stop.stop_requested();) {
    try {
      mtime(LoggedPathId::at(i));
    } catch (const Error&) {
      continue;  // The scan meets the same error if the path matters.
    }
  }
}

Mtime StatAhead::mtime(LoggedPathId id) {
  Mtime mtime = mtimes_[id.value].load(std::memory_order_relaxed);
  if (mtime == kNotStatted) {
    mtime = disk_.mtime(deps_.path(id));
    mtimes_[id.value].store(mtime, std::memory_order_relaxed);
  }
  return mtime;
}

Mtime StatAhead::mtime(std::string_view path) {
  const LoggedPathId id = deps_.find_path(path);
  return id ? mtime(id) : disk_.mtime(path);
}

}  // namespace memninja
