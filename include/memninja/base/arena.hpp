// An allocator for things that all live as long as their owner.

#pragma once

#include <algorithm>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>

namespace memninja {

/// Memory for many small, immutable things that all live as long as their owner.
class Arena {
 public:
  template <class T>
  std::span<T> allocate(std::size_t count) {
    if (count == 0) return {};
    auto* items = static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T)));
    std::uninitialized_default_construct_n(items, count);
    return {items, count};
  }

  template <class Range>
  auto keep_all(const Range& items) {
    const auto kept = allocate<typename Range::value_type>(items.size());
    std::copy(items.begin(), items.end(), kept.begin());
    return kept;
  }

  std::string_view keep(std::string_view words) { return {keep_all(words).data(), words.size()}; }

 private:
  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace memninja
