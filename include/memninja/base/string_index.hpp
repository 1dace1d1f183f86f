// A fast map from strings to numbers.

#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace memninja {

/// A fast map from strings that someone else keeps alive to dense numbers.
class StringIndex {
 public:
  static constexpr std::uint32_t kAbsent = UINT32_MAX;

  StringIndex();
  StringIndex(StringIndex&& other) noexcept;
  StringIndex& operator=(StringIndex&& other) noexcept;
  ~StringIndex();

  [[nodiscard]] std::uint32_t find(std::string_view key) const;
  /// The number stored for `key`, which is `fresh` if there was none.
  std::uint32_t insert(std::string_view key, std::uint32_t fresh);
  void reserve(std::size_t count);

 private:
  struct Map;
  std::unique_ptr<Map> map_;
};

}  // namespace memninja
