#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cacheprobe::inline core {

// An enum that has names defines `constexpr auto spellings(Enum)` beside itself, which lists them in the order of its
// enumerators.

template <class Enum>
[[nodiscard]] std::string name_of(Enum value) {
  return spellings(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
[[nodiscard]] std::optional<Enum> named(std::string_view name) {
  constexpr auto list = spellings(Enum{});
  const auto found = std::find(list.begin(), list.end(), name);
  if (found == list.end()) return std::nullopt;
  return static_cast<Enum>(found - list.begin());
}

template <class Enum>
[[nodiscard]] std::vector<std::string> all_names() {
  constexpr auto list = spellings(Enum{});
  return {list.begin(), list.end()};
}

// What a function or a member pointer gives for each of the items, in their order.
template <class Items, class Function>
[[nodiscard]] auto transformed(const Items& items, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

// The `name` members of a table's rows.
template <class Rows>
[[nodiscard]] std::vector<std::string> names_in(const Rows& rows) {
  return transformed(rows, [](const auto& row) { return std::string(row.name); });
}

// The value that a map holds for a key; null if it has none.
template <class Map>
[[nodiscard]] const auto* find_mapped(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found != map.end() ? &found->second : nullptr;
}

template <class Items, class Item>
[[nodiscard]] bool contains(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

}  // namespace cacheprobe::inline core
