#include "config/keys.h"

#include <cmath>

#include "config/quantity.h"
#include "policy/access.h"
#include "support/text.h"
#include "target/catalogue.h"

namespace cacheprobe {
namespace {

using Kind = Key::Kind;

constexpr std::uint64_t most_int = 0x7fffffff;
constexpr std::uint64_t most_bytes = std::uint64_t{1} << 40U;

template <class Enum>
Key word_key(const char* name) {
  return {name, Kind::word, 0, 0, all_names<Enum>()};
}

std::uint64_t parse_number(const Key& key, const std::string& text, const Target& target) {
  const Quantity quantity = parse_quantity(text, target);
  if (!quantity.scaled && quantity.value != std::floor(quantity.value)) {
    throw InputError(formatted("`{}` is not a whole number", text));
  }
  if (text.size() <= 7 && text.ends_with(".000") && !text.starts_with('0'))
    throw InputError(formatted("the point in `{}` may be a thousands separator; write plain digits", text));
  const double whole = std::floor(quantity.value + 1e-6);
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
  if (value < static_cast<double>(key.least) || value > static_cast<double>(key.most)) {
    throw InputError(formatted("`{}` is out of range: it must be from {} to {}", text, key.least, key.most));
  }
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
  if (key.kind == Kind::word || (!key.words.empty() && !has_digits && word != "sm")) {
    throw InputError(formatted("unknown value `{}`: {}", text, suggestion(word, key.words)));
  }
  return parse_number(key, text, target);
}

}  // namespace

const std::vector<Key>& launch_keys() {
  static const std::vector<Key> keys{
      {"blocks", Kind::count, 1, most_int, {"fill", "cover"}},
      {"threads", Kind::count, 1, 1024},
      {"passes", Kind::count, 1, most_int},
      {"warmup", Kind::count, 0, most_int},
      word_key<Scope>("scope"),
      word_key<CacheState>("cache"),
      {"in_flight", Kind::count, 1, 64},
      word_key<Sink>("sink"),
      {"carveout", Kind::percent, 0, 100},
      {"l1_opt_in", Kind::word, 0, 0, {"false", "true"}},
      {"l2_fetch", Kind::bytes, 32, 128, {"default"}},
  };
  return keys;
}

const std::vector<Key>& stream_keys() {
  static const std::vector<Key> keys{
      word_key<Op>("op"),
      {"policy", Kind::policy},
      word_key<Addressing>("addressing"),
      {"type", Kind::type},
      {"size", Kind::bytes, 1, most_bytes},
      {"stride", Kind::bytes, 1, most_bytes},
      {"offset", Kind::bytes, 0, most_bytes},
      {"accesses", Kind::count, 1, most_bytes},
      word_key<Pattern>("pattern"),
      {"record", Kind::bytes, 1, most_bytes, {}, {Pattern::random, Pattern::chase}},
      {"window", Kind::bytes, 1, most_bytes, {}, {Pattern::random, Pattern::chase}},
      {"seed", Kind::count, 0, 0xffffffff},
      {"skew", Kind::real, 0, 4, {}, {Pattern::zipf}},
      {"block_stride", Kind::bytes, 0, most_bytes, {}, {Pattern::tiled}},
      {"step_stride", Kind::bytes, 0, most_bytes, {}, {Pattern::tiled}},
      {"file", Kind::text, 0, 0, {}, {Pattern::indices}},
      {"fraction", Kind::share, 0, 1},
      {"persist", Kind::share, 0, 1},
      {"buffer", Kind::text},
      word_key<Memory>("memory"),
      {"phase", Kind::count, 1, most_streams},
      {"passes", Kind::count, 1, most_int},
  };
  return keys;
}

const Key* find_key(std::string_view dotted) {
  static const Key target{"target", Kind::target};
  const std::size_t dot = dotted.find('.');
  if (dot == std::string_view::npos) return dotted == target.name ? &target : nullptr;
  for (const Key& key : dotted.substr(0, dot) == "launch" ? launch_keys() : stream_keys()) {
    if (key.name == dotted.substr(dot + 1)) return &key;
  }
  return nullptr;
}

std::vector<std::string> dotted_keys(const Config& config) {
  std::vector<std::string> keys{"target"};
  for (const Key& key : launch_keys()) keys.push_back("launch." + key.name);
  for (const StreamEntry& stream : config.streams) {
    for (const Key& key : stream_keys()) keys.push_back(stream.name + "." + key.name);
  }
  return keys;
}

bool is_phase_name(std::string_view name) {
  constexpr std::string_view stem = "phase";
  return name.starts_with(stem) && name.find_first_not_of("0123456789", stem.size()) == std::string::npos;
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
  try {
    return parse_as(*find_key(dotted), literal.text, target);
  } catch (const InputError& error) {
    throw InputError(literal.where, formatted("{}: {}", dotted, error.what()));
  }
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

}  // namespace cacheprobe
