// Helpers for all unit tests.

#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "memninja/base/error.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/platform/disk.hpp"

namespace memninja {

/// The message of the error that `action` throws; empty if it throws none.
template <class Action>
std::string error_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

/// A real directory that lasts as long as this object.
class Scratch {
 public:
  Scratch() { REQUIRE(::mkdtemp(root_.data()) != nullptr); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(root_); }

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] std::string path(std::string_view name) const { return text("{}/{}", root_, name); }

  void write(std::string_view name, std::string_view content) const {
    real_disk().make_parent_directories(path(name));
    real_disk().write(path(name), content);
  }

 private:
  std::string root_ = std::filesystem::temp_directory_path() / "memninja-test-XXXXXX";
};

}  // namespace memninja
