// The client of GNU make's jobserver, on a FIFO, on a pipe or on a character device.

#include "memninja/platform/jobserver.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptor.hpp"
#include "memninja/base/diagnostics.hpp"
#include "memninja/base/error.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

/// make names its pipe even where it has closed it. The numbers may then be files of our own, which no child inherits.
JobserverOffer offer_of_pipe(int reader, int writer) {
  const auto inherited_pipe = [](int number) {
    struct stat status{};
    return ::fcntl(number, F_GETFD) == 0 && ::fstat(number, &status) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino
                                                                                                      : 0;
  };
  if (reader == writer || inherited_pipe(reader) == 0 || inherited_pipe(reader) != inherited_pipe(writer))
    return {JobserverOffer::Kind::kClosedPipe};
  // Opening it anew lets us read without waiting, and leaves the mode of make's own descriptor alone.
  return {JobserverOffer::Kind::kUsable, text("/proc/self/fd/{}", reader)};
}

}  // namespace

JobserverOffer offer_named(std::string_view value, bool may_be_named) {
  const std::size_t comma = value.find(',');
  const auto reader = parse_number<int>(value.substr(0, comma));
  const auto writer = comma == std::string_view::npos ? std::nullopt : parse_number<int>(value.substr(comma + 1));
  if (reader && writer) return *reader < 0 || *writer < 0 ? JobserverOffer() : offer_of_pipe(*reader, *writer);
  if (may_be_named && value.starts_with("fifo:")) return {JobserverOffer::Kind::kUsable, std::string(value.substr(5))};
  return {JobserverOffer::Kind::kMalformed, std::string(value)};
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
  struct stat status{};
  if (::fstat(reader_.get(), &status) != 0 || !(S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)))
    fail("Not a fifo path: {}", path);
  writer_ = Descriptor(path, O_WRONLY | O_NONBLOCK);
  if (!writer_) fail("Error opening fifo for writing: {}", last_error().message());
}

int FifoJobserver::hold_for(int jobs) {
  const auto wanted = static_cast<std::size_t>(std::max(jobs - 1, 0));
  for (char token = 0; tokens_.size() < wanted && ::read(reader_.get(), &token, 1) == 1;) tokens_ += token;
  // A device may count each write as one token.
  for (; tokens_.size() > wanted; tokens_.pop_back()) {
    if (const auto error = writer_.write_all({&tokens_.back(), 1})) diagnose("returning a token: {}", error.message());
  }
  return static_cast<int>(tokens_.size()) + 1;
}

}  // namespace

std::unique_ptr<Jobserver> connect_to_jobserver(const std::string& path) {
  return std::make_unique<FifoJobserver>(path);
}

}  // namespace memninja
