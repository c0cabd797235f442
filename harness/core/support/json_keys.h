#pragma once

#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/support/error.h"
#include "core/support/names.h"
#include "core/support/text.h"

// A type that is stored as a JSON object lists its keys once, in their order, for both writing and reading:
//   void json_keys(auto& json, MaybeConst<Listing> auto& listing) { json.required("ptx", listing.ptx); }
// nlohmann's own macros cannot rename a key, leave out an empty one or bound an integer.

namespace cacheprobe::inline core {

template <class Given, class Type>
concept MaybeConst = std::is_same_v<const Given, const Type>;

// The library's own conversion takes any number, and wraps or truncates it. This throws InputError.
template <class Integer, class Json>
[[nodiscard]] Integer whole_up_to(const Json& value, Integer most) {
  if (!value.is_number_unsigned() || value.template get<std::uint64_t>() > static_cast<std::uint64_t>(most))
    throw InputError("a count in it is not a whole number of a likely size");
  return value.template get<Integer>();
}

struct KeyWriter {
  nlohmann::ordered_json& object;

  void required(const char* key, const auto& value) { object[key] = value; }
  void count(const char* key, auto value, auto /*most*/) { object[key] = value; }
  void optional(const char* key, const auto& value, bool is_written) {
    if (is_written) object[key] = value;
  }
  void optional(const char* key, const auto& items) { optional(key, items, !items.empty()); }
  void optional(const char* key, const std::optional<double>& number) {
    if (number) object[key] = *number;
  }
};

// Throws InputError or one of nlohmann's exceptions. A member whose optional key is absent keeps its value.
template <class Json>
struct KeyReader {
  const Json& object;

  void required(const char* key, auto& value) { object.at(key).get_to(value); }
  void required(const char* key, bool& flag) { object.at(key).get_to(flag); }
  template <std::integral Integer>
  void required(const char* key, Integer& value) {
    count(key, value, std::numeric_limits<Integer>::max());
  }
  void count(const char* key, auto& value, auto most) { value = whole_up_to(object.at(key), most); }
  void optional(const char* key, auto& value, bool /*is_written*/ = true) {
    if (object.contains(key)) required(key, value);
  }
  void optional(const char* key, std::optional<double>& number) {
    if (object.contains(key)) required(key, number.emplace());
  }
};

template <class Type>
concept HasJsonKeys = requires(KeyWriter json, const Type& value) {
  json_keys(json, value);
};

template <class Enum>
concept HasSpellings = requires(Enum value) {
  spellings(value);
};

}  // namespace cacheprobe::inline core

namespace nlohmann {

template <cacheprobe::HasJsonKeys Type>
struct adl_serializer<Type> {
  static void to_json(ordered_json& object, const Type& value) {
    cacheprobe::KeyWriter writer{object};
    json_keys(writer, value);
  }
  template <class Json>
  static void from_json(const Json& object, Type& value) {
    cacheprobe::KeyReader<Json> reader{object};
    json_keys(reader, value);
  }
};

template <cacheprobe::HasSpellings Enum>
struct adl_serializer<Enum> {
  static void to_json(ordered_json& word, Enum value) { word = cacheprobe::name_of(value); }
  static void from_json(const ordered_json& word, Enum& value) {
    using namespace cacheprobe;
    const auto text = word.get<std::string>();
    const std::optional<Enum> known = named<Enum>(text);
    if (!known) throw InputError(formatted("`{}` is none of {}", text, joined(all_names<Enum>(), ", ")));
    value = *known;
  }
};

}  // namespace nlohmann
