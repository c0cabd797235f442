#include "experiment/config/keys.h"

#include <cmath>

#include "core/policy/access.h"
#include "core/support/number_text.h"
#include "core/support/suggestion.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "core/target/quantity.h"

namespace cacheprobe::experiment {
namespace {

using Kind = Key::Kind;

std::uint64_t parse_number(const Key& key, const std::string& text, const Target& target) {
  const Quantity quantity = parse_quantity(text, target);
  if (!quantity.scaled && quantity.value != std::floor(quantity.value))
    throw InputError(formatted("`{}` is not a whole number", text));
  if (text.size() <= 7 && text.ends_with(".000") && !text.starts_with('0'))
    throw InputError(formatted("the point in `{}` may be a thousands separator; write plain digits", text));
  const double whole = std::floor(quantity.value + 1e-6);  // A product such as 0.3*L2 may round to just below.
  if (whole < static_cast<double>(key.least) || whole > static_cast<double>(key.most)) {
    const auto limit = key.kind == Kind::bytes ? bytes_text : count_text;
    throw InputError(formatted("`{}` is out of range: it must be from {} to {}", text,
                               limit(static_cast<double>(key.least)), limit(static_cast<double>(key.most))));
  }
  return static_cast<std::uint64_t>(whole);
}

double parse_real(const Key& key, const std::string& text) {
  const std::string word = lowercase(trimmed(text));
  if (key.kind == Kind::share && (word == "true" || word == "false")) return word == "true" ? 1 : 0;
  const double value = key.kind == Kind::share ? parse_rate(text) : parse_quantity(text, {}).value;
  if (value < static_cast<double>(key.least) || value > static_cast<double>(key.most))
    throw InputError(formatted("`{}` is out of range: it must be from {} to {}", text, key.least, key.most));
  // So that "10%", 0.1 and the first of ten steps are one value.
  return std::round(value * 1e9) / 1e9;
}

Value parse_as(const Key& key, const std::string& text, const Target& target) {
  if (key.kind == Kind::policy) return parse_policy(text).name();
  if (key.kind == Kind::type) return parse_data_type(text).name;
  if (key.kind == Kind::share || key.kind == Kind::real) return parse_real(key, text);
  std::string word = lowercase(trimmed(text));
  if (key.kind == Kind::target && (word == local_target_name || known_targets().contains(word))) return word;
  if (key.kind == Kind::target || key.kind == Kind::text) return text;
  if (key.kind == Kind::percent && word.ends_with('%'))
    return parse_number(key, word.substr(0, word.size() - 1), target);
  if (contains(key.words, word)) return word;
  const bool has_digits = word.find_first_of("0123456789") != std::string::npos;
  if (key.kind == Kind::word || (!key.words.empty() && !has_digits && word != "sm"))
    throw InputError(formatted("unknown value `{}`: {}", text, suggestion(word, key.words)));
  return parse_number(key, text, target);
}

}  // namespace

std::vector<std::string> dotted_keys(const Config& config) {
  std::vector<std::string> keys{"target"};
  for (const Key& key : launch_keys()) keys.push_back("launch." + key.name);
  for (const StreamEntry& stream : config.streams) {
    for (const Key& key : stream_keys()) keys.push_back(stream.name + "." + key.name);
  }
  return keys;
}

void check_key(const Config& config, const std::string& dotted, const Location& where) {
  const std::vector<std::string> known = dotted_keys(config);
  if (contains(known, dotted)) return;
  const std::size_t dot = dotted.find('.');
  const std::string owner = dotted.substr(0, dot);
  const std::vector<std::string> streams = names_in(config.streams);
  if (dot != std::string::npos && owner != "launch" && !contains(streams, owner) && find_key(dotted) != nullptr) {
    throw InputError(where, formatted("`{}`: there is no stream named `{}`; the streams are: {}", dotted, owner,
                                      joined(streams, ", ")));
  }
  throw InputError(where, formatted("unknown key `{}`: {}", dotted, suggestion(dotted, known)));
}

Value parse_value(const std::string& dotted, const Literal& literal, const Target& target) {
  return with_location(literal.where, dotted, [&] { return parse_as(*find_key(dotted), literal.text, target); });
}

}  // namespace cacheprobe::experiment
