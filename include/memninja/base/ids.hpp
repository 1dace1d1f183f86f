// Typed ids, and tables that only the right kind of id can index.

#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace memninja {

/// A dense index into one table. `Tag` keeps the ids of different tables apart.
template <class Tag>
struct Id {
  static constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t value = kNone;

  static constexpr Id at(std::size_t index) { return {static_cast<std::uint32_t>(index)}; }
  constexpr explicit operator bool() const { return value != kNone; }
  constexpr auto operator<=>(const Id&) const = default;
};

using NodeId = Id<struct NodeTag>;
using EdgeId = Id<struct EdgeTag>;
using PoolId = Id<struct PoolTag>;
using JobId = Id<struct JobTag>;
/// Only `platform` knows what its value means.
using ProcessId = Id<struct ProcessTag>;
using FamilyId = Id<struct FamilyTag>;

/// A vector that only its own kind of id can index.
template <class Key, class T>
class Table {
 public:
  T& operator[](Key id) { return rows_[id.value]; }
  const T& operator[](Key id) const { return rows_[id.value]; }

  Key add(T row) {
    rows_.push_back(std::move(row));
    return Key::at(rows_.size() - 1);
  }
  /// The row for `id`, after adding default rows up to it.
  T& reach(Key id) {
    if (id.value >= rows_.size()) rows_.resize(id.value + std::size_t{1});
    return rows_[id.value];
  }
  void grow(std::size_t size) {
    if (size > rows_.size()) rows_.resize(size);
  }
  [[nodiscard]] bool has(Key id) const { return id.value < rows_.size(); }
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  auto begin() { return rows_.begin(); }
  auto end() { return rows_.end(); }
  [[nodiscard]] auto begin() const { return rows_.begin(); }
  [[nodiscard]] auto end() const { return rows_.end(); }

 private:
  std::vector<T> rows_;
};

}  // namespace memninja
