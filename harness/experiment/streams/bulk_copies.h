// How the accesses of a stream that uses TMA become copies.
#pragma once

#include <cstdint>
#include <string>

#include "cuda/handles.h"
#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// The most lanes, a power of two up to a warp, whose bytes lie together wherever the stream goes.
[[nodiscard]] std::uint64_t longest_run(const Addresses& at);

// Why a warp's accesses are not always one box of a tensor, with the fix; empty if they are.
[[nodiscard]] std::string no_box_reason(const Addresses& at);

// The stream's memory as a tensor of two dimensions, in which a box is what a warp reads in a step.
[[nodiscard]] cuda::TensorShape tensor_shape(const Stream& stream);

}  // namespace cacheprobe::experiment
