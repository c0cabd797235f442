#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "config/keys.h"
#include "policy/access.h"

namespace cacheprobe {

struct Launch {
  std::uint64_t blocks = 1;
  std::uint64_t threads = 1;
  std::uint64_t passes = 1;
  std::uint64_t warmup = 0;
  std::uint64_t in_flight = 1;
  Scope scope = Scope::grid;
  CacheState cache = CacheState::cold;
  Sink sink = Sink::value;
  bool covers = false;         // blocks = "cover".
  std::uint64_t carveout = 0;  // Percent of L1 given to shared memory. Only `characterize` sets it.

  [[nodiscard]] std::uint64_t warps() const { return (threads + ptx::warp_size - 1) / ptx::warp_size; }  // In a block.
};

// Which bytes a stream touches, and in what order.
struct Addresses {
  Pattern pattern = Pattern::linear;
  std::uint64_t size = 0;
  std::uint64_t stride = 0;
  std::uint64_t offset = 0;
  std::uint64_t accesses = 0;  // In a pass; for each thread in a chase.
  std::uint64_t record = 0;
  std::uint64_t window = 0;
  std::uint64_t seed = 0;

  [[nodiscard]] std::uint64_t elements() const { return size / stride; }
  auto operator<=>(const Addresses&) const = default;  // NOLINT(modernize-use-nullptr): it sees one in the default.
};

struct Stream {
  std::string name;
  Access access;
  Addresses addresses;

  [[nodiscard]] bool loads() const { return access.op == Op::load; }
  [[nodiscard]] bool chases() const { return addresses.pattern == Pattern::chase; }
};

using Params = std::vector<std::pair<std::string, Value>>;

// One combination of a sweep, with every default filled in.
struct Point {
  Params params;
  Launch launch;
  std::vector<Stream> streams;

  // Null if there is no such key.
  [[nodiscard]] const Value* param(std::string_view key) const {
    for (const auto& [name, value] : params) {
      if (name == key) return &value;
    }
    return nullptr;
  }

  [[nodiscard]] bool has(Op op) const {
    return std::any_of(streams.begin(), streams.end(), [&](const Stream& s) { return s.access.op == op; });
  }
  [[nodiscard]] bool chases() const {
    return std::any_of(streams.begin(), streams.end(), [](const Stream& s) { return s.chases(); });
  }
};

}  // namespace cacheprobe
