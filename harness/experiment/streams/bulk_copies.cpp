#include "experiment/streams/bulk_copies.h"

#include <numeric>

#include "core/support/text.h"

namespace cacheprobe::experiment {
namespace {

// Elements that lie together make rows of a warp each. With a stride, each element starts a row.
std::uint64_t tensor_pitch(const Addresses& at) {
  if (at.pattern == matrix_pattern) return at.matrix.pitch;
  return at.stride == at.width ? ptx::warp_size * at.width : at.stride;
}

}  // namespace

std::uint64_t longest_run(const Addresses& at) {
  if (at.stride != at.width || at.pattern == Pattern::broadcast) return 1;
  std::uint64_t run = std::gcd<std::uint64_t>(ptx::warp_size, at.accesses);
  const auto keep_within = [&](std::uint64_t bytes) { run = std::gcd(run, bytes / at.width); };
  keep_within(at.pattern == matrix_pattern ? at.matrix.tile_width : at.size);
  if (at.pattern == Pattern::random || at.pattern == Pattern::zipf || at.pattern == Pattern::indices)
    keep_within(at.record);
  if (at.pattern == Pattern::tiled) {
    keep_within(at.block_stride);
    keep_within(at.step_stride);
  }
  return run;
}

std::string no_box_reason(const Addresses& at) {
  constexpr std::uint64_t warp = ptx::warp_size;
  const std::uint64_t pitch = tensor_pitch(at);
  if (at.size / pitch >= std::uint64_t{1} << 31U || pitch >= std::uint64_t{1} << 33U)
    return "a tensor's coordinates have 31 bits; lower the size";
  if (at.pattern == Pattern::broadcast) return "a broadcast is no box; pick another pattern";
  if (at.pattern == matrix_pattern) {
    const bool fills_box =
        at.run == warp || (at.run * at.width == at.matrix.tile_width && at.matrix.tile_rows % (warp / at.run) == 0);
    if (!fills_box) return "make tile_width a multiple of 512 bytes, or a power of two in a tile of such a multiple";
  } else if (at.pattern == Pattern::tiled) {
    if (at.run != warp)
      return "leave the stride out, and make size, block_stride and step_stride multiples of 512 bytes";
  } else if (at.pattern != Pattern::linear && at.record % (warp * at.stride) != 0) {
    return formatted("make the record a multiple of {} bytes", warp * at.stride);
  } else if (at.elements() % warp != 0) {
    return formatted("make the size a multiple of {} bytes", warp * at.stride);
  }
  return at.accesses % warp == 0 ? "" : "make the accesses a multiple of 32";
}

cuda::TensorShape tensor_shape(const Stream& stream) {
  const Addresses& at = stream.addresses;
  const std::uint64_t pitch = tensor_pitch(at);
  return {.pitch_bytes = pitch,
          .rows = at.size / pitch,
          .box_bytes = static_cast<std::uint32_t>(at.run * at.width),
          .box_rows = static_cast<std::uint32_t>(ptx::warp_size / at.run),
          .promotion_bytes = prefetch_bytes(stream.access.policy)};
}

}  // namespace cacheprobe::experiment
