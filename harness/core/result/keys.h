#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/names.h"
#include "core/target/cache_state.h"
#include "ptx/arguments.h"

namespace cacheprobe::ptx {
constexpr auto spellings(Sink /*unused*/) { return std::array{"value", "none", "pointer"}; }
constexpr auto spellings(Pattern /*unused*/) {
  return std::array{"linear", "broadcast", "random", "chase", "zipf", "tiled", "indices"};
}
}  // namespace cacheprobe::ptx

namespace cacheprobe::inline core {

constexpr std::size_t most_streams = 16;

enum class Scope { grid, block };
constexpr auto spellings(Scope /*unused*/) { return std::array{"grid", "block"}; }

using ptx::Pattern;
using ptx::Sink;

enum class Memory { device, pinned };
constexpr auto spellings(Memory /*unused*/) { return std::array{"device", "pinned"}; }

// A key of a config, with the values that it takes.
struct Key {
  enum class Kind { count, bytes, percent, share, real, word, policy, type, target, text };

  std::string name;
  Kind kind = Kind::count;
  std::uint64_t least = 0;
  std::uint64_t most = 0;
  std::vector<std::string> words = {};  // The values of a word. A number may take some too, as "fill".
  std::vector<Pattern> patterns = {};   // The patterns that it has an effect on; empty for all.

  [[nodiscard]] bool numeric() const { return kind <= Kind::real; }
  [[nodiscard]] bool whole() const { return kind <= Kind::percent; }
};

[[nodiscard]] const std::vector<Key>& launch_keys();
[[nodiscard]] const std::vector<Key>& stream_keys();

// The row for "target", "launch.threads" or "a.size"; null if there is none.
[[nodiscard]] const Key* find_key(std::string_view dotted);

// Whether it is like "phase2". No stream may have such a name.
[[nodiscard]] bool is_phase_name(std::string_view name);

}  // namespace cacheprobe::inline core
