#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "memninja/platform/descriptor.hpp"

namespace memninja {

/// What MAKEFLAGS says about GNU make's jobserver.
struct JobserverOffer {
  enum class Kind { kNone, kFifo, kPipe, kMalformed };
  Kind kind = Kind::kNone;
  /// The FIFO's path, or the value that could not be read.
  std::string value{};
};

JobserverOffer read_makeflags(std::string_view makeflags);

/// Holds tokens from make's FIFO, and gives each one back as it was, at the latest when destroyed.
class Jobserver {
 public:
  /// Throws if the FIFO cannot be used.
  explicit Jobserver(const std::string& path);
  Jobserver(const Jobserver&) = delete;
  Jobserver& operator=(const Jobserver&) = delete;
  ~Jobserver() { hold_for(0); }

  /// Takes or returns tokens so as to cover `jobs` jobs, the first of which is free. Returns how many are covered.
  int hold_for(int jobs);

 private:
  Descriptor reader_;
  Descriptor writer_;
  std::string tokens_;
};

}  // namespace memninja
