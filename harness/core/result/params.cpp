#include "core/result/params.h"

#include <cmath>

#include "core/result/keys.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "core/target/quantity.h"

namespace cacheprobe::inline core {

const Value* find_param(const Params& params, std::string_view key) {
  for (const auto& [name, value] : params) {
    if (name == key) return &value;
  }
  return nullptr;
}

std::string literal_text(const Value& value) {
  return std::visit([](const auto& plain) { return formatted("{}", plain); }, value);
}

std::string value_text(std::string_view dotted, const Value& value) {
  if (!std::holds_alternative<std::uint64_t>(value)) return literal_text(value);
  const auto number = static_cast<double>(std::get<std::uint64_t>(value));
  const Key* key = find_key(dotted);
  if (key == nullptr || key->kind != Kind::bytes) return count_text(number);
  std::string brief = bytes_text(number);
  if (parse_quantity(brief, {}).value == number) return brief;
  return std::fmod(number, 1024) == 0 ? count_text(number / 1024) + " KiB" : count_text(number) + " B";
}

}  // namespace cacheprobe::inline core
