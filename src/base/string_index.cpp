// A fast map from strings to numbers.

#include "memninja/base/string_index.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

#include "memninja/base/hash.hpp"

namespace memninja {

namespace {

/// Carries its hash, so that growing the table does not read every string again.
struct HashedKey {
  const char* data;
  std::uint32_t size;
  std::uint32_t hash;

  explicit HashedKey(std::string_view key)
      : data(key.data()),
        size(static_cast<std::uint32_t>(key.size())),
        hash(static_cast<std::uint32_t>(rapid_hash(key))) {}
  bool operator==(const HashedKey& other) const {
    return hash == other.hash && std::string_view(data, size) == std::string_view(other.data, other.size);
  }
};

struct StoredHash {
  std::size_t operator()(const HashedKey& key) const { return key.hash; }
};

}  // namespace

struct StringIndex::Map : boost::unordered_flat_map<HashedKey, std::uint32_t, StoredHash> {};

StringIndex::StringIndex() : map_(std::make_unique<Map>()) {}
StringIndex::StringIndex(StringIndex&&) noexcept = default;
StringIndex& StringIndex::operator=(StringIndex&&) noexcept = default;
StringIndex::~StringIndex() = default;

std::uint32_t StringIndex::find(std::string_view key) const {
  const auto found = map_->find(HashedKey(key));
  return found == map_->end() ? kAbsent : found->second;
}

std::uint32_t StringIndex::insert(std::string_view key, std::uint32_t fresh) {
  return map_->try_emplace(HashedKey(key), fresh).first->second;
}

void StringIndex::reserve(std::size_t count) { map_->reserve(count); }

}  // namespace memninja
