// Ordinary code that is heavy to optimise: standard containers and algorithms, for many types.
#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#ifndef TYPES
#define TYPES 30
#endif

template <int Number>
struct Item {
  std::string name;
  int weight = Number;
};

template <int Number>
std::size_t count_distinct(const std::vector<std::string>& names) {
  std::vector<Item<Number>> items;
  items.reserve(names.size());
  for (const std::string& name : names) items.push_back({name});
  std::sort(items.begin(), items.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  std::map<std::string, Item<Number>> by_name;
  for (const Item<Number>& item : items) by_name[item.name] = item;
  return by_name.size();
}

template <int... Numbers>
std::size_t count_with_each(const std::vector<std::string>& names, std::integer_sequence<int, Numbers...> /*numbers*/) {
  return (count_distinct<Numbers>(names) + ...);
}

std::size_t count_all(const std::vector<std::string>& names) {
  return count_with_each(names, std::make_integer_sequence<int, TYPES>());
}
