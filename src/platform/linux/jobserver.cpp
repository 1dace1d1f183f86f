// The client of GNU make's jobserver, on a FIFO.

#include "memninja/platform/jobserver.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptor.hpp"
#include "memninja/base/diagnostics.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

JobserverOffer read_makeflags(std::string_view makeflags) {
  using Kind = JobserverOffer::Kind;
  JobserverOffer offer;
  const auto words = split(makeflags, " \t");
  if (!words.empty() && !words[0].starts_with('-') && contains(words[0], "n")) return offer;
  for (std::string_view value : words) {
    if (!contains(value, "=")) continue;
    const std::string_view name = take_until(value, '=');
    if (!is_one_of(name, {"--jobserver-auth", "--jobserver-fds"})) continue;
    const std::size_t comma = value.find(',');
    const auto reader = parse_number<int>(value.substr(0, comma));
    const auto writer = comma == std::string_view::npos ? std::nullopt : parse_number<int>(value.substr(comma + 1));
    if (reader && writer) {
      offer = {name == "--jobserver-auth" && (*reader < 0 || *writer < 0) ? Kind::kNone : Kind::kPipe};
    } else if (name == "--jobserver-auth" && value.starts_with("fifo:")) {
      offer = {Kind::kFifo, std::string(value.substr(5))};
    } else {
      offer = {Kind::kMalformed, std::string(value)};
    }
  }
  return offer;
}

namespace {

class FifoJobserver final : public Jobserver {
 public:
  explicit FifoJobserver(const std::string& path);
  ~FifoJobserver() override { FifoJobserver::hold_for(0); }
  int hold_for(int jobs) override;

 private:
  Descriptor reader_;
  Descriptor writer_;
  std::string tokens_;
};

FifoJobserver::FifoJobserver(const std::string& path) : reader_(path, O_RDONLY | O_NONBLOCK) {
  if (path.empty()) fail("Empty fifo path");
  if (!reader_) fail("Error opening fifo for reading: {}", last_error().message());
  struct stat status {};
  if (::fstat(reader_.get(), &status) != 0 || !S_ISFIFO(status.st_mode)) fail("Not a fifo path: {}", path);
  writer_ = Descriptor(path, O_WRONLY | O_NONBLOCK);
  if (!writer_) fail("Error opening fifo for writing: {}", last_error().message());
}

int FifoJobserver::hold_for(int jobs) {
  const auto wanted = static_cast<std::size_t>(std::max(jobs - 1, 0));
  for (char token = 0; tokens_.size() < wanted && ::read(reader_.get(), &token, 1) == 1;) tokens_ += token;
  if (tokens_.size() > wanted) {
    if (const auto error = writer_.write_all(std::string_view(tokens_).substr(wanted)))
      diagnose("returning tokens: {}", error.message());
    tokens_.resize(wanted);
  }
  return static_cast<int>(tokens_.size()) + 1;
}

}  // namespace

std::unique_ptr<Jobserver> connect_to_jobserver(const std::string& path) {
  return std::make_unique<FifoJobserver>(path);
}

}  // namespace memninja
