// Reads and writes `.ninja_deps`.

#include "memninja/logs/deps_log.hpp"

#include <cstring>
#include <utility>

#include "memninja/base/error.hpp"

namespace memninja {

namespace {

constexpr std::string_view kDepsHeader("# ninjadeps\n\4\0\0\0", 16);
constexpr std::uint32_t kDepsRecordBit = 0x8000'0000;
constexpr std::size_t kMaxPayload = (1 << 19) - 1;
constexpr std::size_t kWord = 4;

template <class T>
T word_at(std::string_view bytes, std::size_t offset) {
  T word{};
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return word;
}

template <class T>
void append_word(std::string& out, T word) {
  out.append(reinterpret_cast<const char*>(&word), sizeof word);
}

std::uint32_t payload_size(std::size_t size, std::string_view path) {
  if (size > kMaxPayload) fail("the dependencies of '{}' do not fit in a deps log record", path.substr(0, 200));
  return static_cast<std::uint32_t>(size);
}

}  // namespace

DepsLog::DepsLog(Disk& disk, std::string path) : disk_(disk), path_(std::move(path)) { load(); }

void DepsLog::forget() {
  file_.reset();
  paths_ = {};
  index_ = {};
  records_ = outputs_ = 0;
  fault_ = {};
  ++generation_;
}

void DepsLog::load() {
  identity_ = {};
  FileContent file = disk_.read(path_);
  if (file.missing()) return;
  if (file.error) fail("loading deps log {}: {}", path_, file.error.message());
  const std::string_view content = contents_.emplace_back(std::move(file.bytes)).view();
  if (!content.starts_with(kDepsHeader)) {
    fault_ = "bad deps log signature or version; starting over";
    return;
  }
  std::string_view rest = content.substr(kDepsHeader.size());
  while (rest.size() >= kWord) {
    const auto head = word_at<std::uint32_t>(rest, 0);
    const std::size_t size = head & ~kDepsRecordBit;
    if (size > kMaxPayload || size > rest.size() - kWord || size % kWord != 0) break;
    const std::string_view payload = rest.substr(kWord, size);
    if (!((head & kDepsRecordBit) != 0 ? read_record(payload) : read_path(payload))) break;
    rest.remove_prefix(kWord + size);
  }
  if (!rest.empty()) fault_ = "premature end of file; recovering";
  identity_ = {disk_.identity(path_).id, std::ssize(content) - std::ssize(rest)};
}

bool DepsLog::read_path(std::string_view payload) {
  if (payload.size() <= kWord) return false;
  std::string_view path = payload.substr(0, payload.size() - kWord);
  const LoggedPathId id = LoggedPathId::at(paths_.size());
  if (~word_at<std::uint32_t>(payload, path.size()) != id.value) return false;
  for (int padding = 0; padding < 3 && path.ends_with('\0'); ++padding) path.remove_suffix(1);
  if (index_.insert(path, id.value) != id.value) return false;
  paths_.add({path});
  return true;
}

bool DepsLog::read_record(std::string_view payload) {
  if (payload.size() < 3 * kWord) return false;
  // Records are aligned, because the buffer is and every size is a multiple of four.
  const std::span ids(reinterpret_cast<const LoggedPathId*>(payload.data()), payload.size() / kWord);
  std::uint32_t highest = ids[0].value;
  for (const LoggedPathId input : ids.subspan(3)) highest = std::max(highest, input.value);
  if (highest >= paths_.size()) return false;
  remember(ids[0], {word_at<Mtime>(payload, kWord), ids.subspan(3)});
  return true;
}

void DepsLog::remember(LoggedPathId output, Record record) {
  ++records_;
  if (!paths_[output].record) ++outputs_;
  paths_[output].record = record;
}

void DepsLog::repair() {
  if (fault_.empty()) return;
  if (identity_.size == 0) {
    disk_.remove(path_);
  } else {
    disk_.truncate(path_, identity_.size);
  }
}

LoggedPathId DepsLog::encode_path(std::string& out, std::string_view path) {
  if (const LoggedPathId known = find_path(path)) return known;
  const std::size_t padding = (kWord - path.size() % kWord) % kWord;
  append_word(out, payload_size(path.size() + padding + kWord, path));
  const LoggedPathId id = paths_.add({arena_.keep(path)});
  index_.insert(paths_[id].path, id.value);
  out.append(path).append(padding, '\0');
  append_word(out, ~id.value);
  return id;
}

void DepsLog::encode(std::string& out, std::string_view output, Mtime mtime, std::span<const std::string_view> inputs) {
  const std::uint32_t size = payload_size((3 + inputs.size()) * kWord, output);
  const LoggedPathId id = encode_path(out, output);
  const auto ids = arena_.allocate<LoggedPathId>(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) ids[i] = encode_path(out, inputs[i]);
  if (const Record* old = find(id); old != nullptr && old->mtime == mtime && std::ranges::equal(old->inputs, ids))
    return;
  append_word(out, size | kDepsRecordBit);
  append_word(out, id.value);
  append_word(out, mtime);
  for (const LoggedPathId input : ids) append_word(out, input.value);
  remember(id, {mtime, ids});
}

void DepsLog::record(std::string_view output, Mtime mtime, std::span<const std::string_view> inputs) {
  // Records refer to paths by position, so appending to a file that someone else has changed would corrupt it.
  // CMake does change it, from inside a build.
  if (disk_.identity(path_) != identity_) {
    forget();
    load();
    repair();
  }
  std::string bytes(identity_.size == 0 ? kDepsHeader : "");
  const Bytes size = std::exchange(identity_.size, -1);  // After a failure, the file must be read again.
  encode(bytes, output, mtime, inputs);
  if (!file_) {
    file_ = disk_.open_for_append(path_);
    identity_.id = disk_.identity(path_).id;
  }
  if (!bytes.empty()) file_->append(bytes);
  identity_.size = size + std::ssize(bytes);
}

void DepsLog::rewrite(const std::function<bool(std::string_view)>& keep) {
  if (path_count() == 0) return;
  const auto old = std::move(paths_);
  forget();
  std::string bytes(kDepsHeader);
  std::vector<std::string_view> inputs;
  for (const LoggedPath& output : old) {
    if (!output.record || !keep(output.path)) continue;
    inputs.clear();
    for (const LoggedPathId input : output.record->inputs) inputs.push_back(old[input].path);
    encode(bytes, output.path, output.record->mtime, inputs);
  }
  disk_.replace(path_, ".recompact", bytes);
  identity_ = disk_.identity(path_);
}

}  // namespace memninja
