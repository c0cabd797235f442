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

const Key* key_in(const std::vector<Key>& keys, std::string_view dotted) {
  const std::size_t dot = dotted.find('.');
  if (dot == std::string_view::npos) return nullptr;
  const auto found = std::ranges::find(keys, dotted.substr(dot + 1), &Key::name);
  return found != keys.end() ? &*found : nullptr;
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
      {"columns", Kind::count, 1, most_int, {}, {matrix_pattern}},
      {"order", Kind::word, 0, 0, all_names<BlockOrder>(), {matrix_pattern}},
      {"group", Kind::count, 1, most_int, {}, {matrix_pattern}},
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
      {"record", Kind::bytes, 1, most_size, {}, {Pattern::random, Pattern::chase, Pattern::zipf, Pattern::indices}},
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
      {"pitch", Kind::bytes, 0, most_size, {}, {matrix_pattern}},
      {"tile_width", Kind::bytes, 1, most_size, {}, {matrix_pattern}},
      {"tile_rows", Kind::count, 1, most_int, {}, {matrix_pattern}},
      {"walk", Kind::word, 0, 0, all_names<TileWalk>(), {matrix_pattern}},
      {"share", Kind::count, 1, most_int},
      {"every", Kind::count, 1, most_int},
      {"wrap", Kind::word, 0, 0, {"false", "true"}},
  };
  return keys;
}

const std::vector<Key>& kernel_keys() {
  static const std::vector<Key> keys{
      {"file", Kind::text}, {"name", Kind::text}, {"options", Kind::text}, {"capture", Kind::text}};
  return keys;
}

const std::vector<Key>& kernel_launch_keys() {
  static const std::vector<Key> keys{
      {.name = "blocks", .least = 1, .most = most_int, .takes_shape = true},
      {.name = "threads", .least = 1, .most = 1024, .takes_shape = true},
      {"shared", Kind::bytes, 0, std::uint64_t{1} << 20U},
      word_key<CacheState>("cache"),
      {"carveout", Kind::percent, 0, 100, {"default"}},
      {.name = "cluster", .least = 1, .most = 16, .takes_shape = true},
      {"cooperative", Kind::word, 0, 0, {"false", "true"}},
  };
  return keys;
}

const std::vector<Key>& argument_keys() {
  static const std::vector<Key> keys{
      {"type", Kind::text},
      {"value", Kind::number},
      {"count", Kind::count, 1, most_size},
      {"fill", Kind::text},
      {"min", Kind::number},
      {"max", Kind::number},
      {"step", Kind::number},
      {"skew", Kind::real, 0, 4},
      {"seed", Kind::count, 0, 0xffffffff},
      {"file", Kind::text},
      {"offset", Kind::bytes, 0, 0x8000},
  };
  return keys;
}

const std::vector<Key>& access_table_keys() {
  static const std::vector<Key> keys{{"policy", Kind::policy}};
  return keys;
}

const Key* find_key(std::string_view dotted) {
  const Key* key = key_in(dotted.starts_with("launch.") ? launch_keys() : stream_keys(), dotted);
  return key != nullptr ? key : find_kernel_key(dotted);
}

const Key* find_kernel_key(std::string_view dotted) {
  static const Key target{"target", Kind::target};
  if (dotted == target.name) return &target;
  if (dotted.starts_with("kernel.")) return key_in(kernel_keys(), dotted);
  if (dotted.starts_with("launch.")) return key_in(kernel_launch_keys(), dotted);
  return key_in(dotted.ends_with(".policy") ? access_table_keys() : argument_keys(), dotted);
}

bool is_phase_name(std::string_view name) {
  constexpr std::string_view stem = "phase";
  return name.starts_with(stem) && name.find_first_not_of("0123456789", stem.size()) == std::string::npos;
}

}  // namespace cacheprobe::inline core
