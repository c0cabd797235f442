#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/names.h"
#include "core/target/cache_state.h"
#include "ptx/extended.h"

namespace cacheprobe::ptx {
constexpr auto spellings(Sink /*unused*/) { return std::array{"value", "none", "pointer"}; }
constexpr auto spellings(Pattern /*unused*/) {
  return std::array{"linear", "broadcast", "random", "chase", "zipf", "tiled", "indices", "matrix"};
}
constexpr auto spellings(TileWalk /*unused*/) { return std::array{"across", "down", "stay"}; }
}  // namespace cacheprobe::ptx

namespace cacheprobe::inline core {

constexpr std::size_t most_streams = 16;

enum class Scope { grid, block };
constexpr auto spellings(Scope /*unused*/) { return std::array{"grid", "block"}; }

using ptx::matrix_pattern;
using ptx::Pattern;
using ptx::Sink;
using ptx::TileWalk;

// The order in which blocks take their places in a grid of two dimensions.
enum class BlockOrder { row, column, grouped };
constexpr auto spellings(BlockOrder /*unused*/) { return std::array{"row", "column", "grouped"}; }

enum class Memory { device, pinned };
constexpr auto spellings(Memory /*unused*/) { return std::array{"device", "pinned"}; }

// A key of a config, with the values that it takes.
struct Key {
  enum class Kind { count, bytes, percent, share, number, real, word, policy, type, target, text };

  std::string name;
  Kind kind = Kind::count;
  std::uint64_t least = 0;
  std::uint64_t most = 0;
  std::vector<std::string> words = {};  // The values of a word. A number may take some too, as "fill".
  std::vector<Pattern> patterns = {};   // The patterns that it has an effect on; empty for all.

  bool takes_shape = false;  // It may have up to three dimensions: "512x64".

  [[nodiscard]] bool numeric() const { return kind <= Kind::real; }
  [[nodiscard]] bool whole() const { return kind <= Kind::percent; }
};

[[nodiscard]] const std::vector<Key>& launch_keys();
[[nodiscard]] const std::vector<Key>& stream_keys();

// The keys of a config with a user's own kernel: of [kernel], [launch], [[arg]] and [[access]].
[[nodiscard]] const std::vector<Key>& kernel_keys();
[[nodiscard]] const std::vector<Key>& kernel_launch_keys();
[[nodiscard]] const std::vector<Key>& argument_keys();
[[nodiscard]] const std::vector<Key>& access_table_keys();

// The row for "target", "launch.threads" or "a.size"; null if there is none. Of a key that both kinds of config have,
// it gives the row for streams.
[[nodiscard]] const Key* find_key(std::string_view dotted);
[[nodiscard]] const Key* find_kernel_key(std::string_view dotted);

// Whether it is like "phase2". No stream may have such a name.
[[nodiscard]] bool is_phase_name(std::string_view name);

}  // namespace cacheprobe::inline core
