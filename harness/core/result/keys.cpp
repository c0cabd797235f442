#include "core/result/keys.h"

#include "core/policy/access.h"

namespace cacheprobe::inline core {

namespace {

using Kind = Key::Kind;

constexpr std::uint64_t most_int = 0x7fffffff;
constexpr std::uint64_t most_size = std::uint64_t{1} << 40U;

template <class Enum>
Key word_key(const char* name) {
  return {name, Kind::word, 0, 0, all_names<Enum>()};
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
      {"size", Kind::bytes, 1, most_size},
      {"stride", Kind::bytes, 1, most_size},
      {"offset", Kind::bytes, 0, most_size},
      {"accesses", Kind::count, 1, most_size},
      word_key<Pattern>("pattern"),
      {"record", Kind::bytes, 1, most_size, {}, {Pattern::random, Pattern::chase}},
      {"window", Kind::bytes, 1, most_size, {}, {Pattern::random, Pattern::chase}},
      {"seed", Kind::count, 0, 0xffffffff},
      {"skew", Kind::real, 0, 4, {}, {Pattern::zipf}},
      {"block_stride", Kind::bytes, 0, most_size, {}, {Pattern::tiled}},
      {"step_stride", Kind::bytes, 0, most_size, {}, {Pattern::tiled}},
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

bool is_phase_name(std::string_view name) {
  constexpr std::string_view stem = "phase";
  return name.starts_with(stem) && name.find_first_not_of("0123456789", stem.size()) == std::string::npos;
}

}  // namespace cacheprobe::inline core
