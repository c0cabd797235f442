#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "core/support/parallel.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {

// The salt of ptx::data_word() for a buffer, by the index of the stream that owns it.
[[nodiscard]] constexpr std::uint32_t buffer_salt(std::size_t stream) {
  return 0x51ed270bU * static_cast<std::uint32_t>(stream + 1);
}

// Why the host cannot know what the point loads; empty if it can.
[[nodiscard]] std::string no_checksum_reason(const Point& point);

// The host's side of the checksum: the sum, modulo 2^32, of every word that a launch loads.
// Remembers its answers, since the points of a policy sweep all load the same values.
class ChecksumCalculator {
 public:
  // `buffers` are the device addresses of the streams' buffers, which a chase's links depend on.
  [[nodiscard]] std::uint32_t expected(const Point& point, const std::vector<std::uint64_t>& buffers,
                                       const Heartbeat& heartbeat = {});

 private:
  std::map<std::tuple<Addresses, Schedule, std::string, std::size_t, std::uint64_t, Addresses, int>, std::uint32_t>
      passes_;
};

}  // namespace cacheprobe::experiment
