#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/target/target.h"
#include "cuda/handles.h"
#include "experiment/streams/arguments.h"
#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// The streams' memory. It is kept from point to point, and grown or refilled only when a point needs that.
class Buffers {
 public:
  Buffers(const cuda::Module& support, const Target& target);

  // Queues the filling, and returns a place for each stream. They are good until the next call.
  [[nodiscard]] std::vector<StreamPlace> prepare(const Point& point);

 private:
  struct Slot {
    cuda::DeviceMemory memory;
    std::uint64_t filled_bytes = 0;  // So many of its first bytes hold ptx::data_word().
    cuda::DeviceMemory table;
    std::shared_ptr<const IndexTable> indices;  // What the table holds.
    cuda::Texture texture;
    cuda::DeviceMemory tensor_map;
  };

  void reserve(const Point& point);
  [[nodiscard]] std::uint64_t fill(const Point& point, const Stream& owner);
  [[nodiscard]] std::uint64_t make_handle(const Stream& stream, std::uint64_t buffer);

  cuda::Grid grid_;
  CUfunction fill_;
  CUfunction link_;
  std::vector<Slot> slots_;
};

}  // namespace cacheprobe::experiment
