#pragma once

#include <cstdint>
#include <vector>

#include "cuda/handles.h"
#include "plan/point.h"
#include "target/target.h"

namespace cacheprobe {

// The streams' device memory. It is kept from point to point, and grown or refilled only when a point needs that.
class Buffers {
 public:
  Buffers(const Module& support, const Target& target);

  // Queues the filling, and returns an address for each stream. They are good until the next call.
  [[nodiscard]] std::vector<std::uint64_t> prepare(const Point& point);

 private:
  struct Slot {
    DeviceMemory memory;
    std::uint64_t filled_bytes = 0;  // From its start, with ptx::data_word().
  };

  void reserve(const Point& point);
  [[nodiscard]] std::uint64_t fill(const Point& point, std::size_t stream);

  Grid grid_;
  CUfunction fill_;
  CUfunction link_;
  std::vector<Slot> slots_;
};

}  // namespace cacheprobe
