#include "experiment/streams/buffers.h"

#include <bit>

#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "experiment/streams/bulk_copies.h"
#include "experiment/streams/checksum.h"
#include "measuring/l2_state.h"

namespace cacheprobe::experiment {
namespace {

bool has_short_links(const Stream* ring) { return ring != nullptr && ring->access.type.lane_bytes == 4; }

// A ring of 32-bit links must not cross a 4 GiB boundary. Twice its size always has a place that does not.
std::uint64_t needed_bytes(const Point& point, const Stream& owner) {
  return point.buffer_bytes(owner) * (has_short_links(point.ring_under(owner)) ? 2 : 1);
}

// Small buffers get room to grow, so that a size sweep does not allocate at every point.
std::uint64_t with_headroom(std::uint64_t bytes) {
  return bytes < 64 * mib ? std::max(2 * mib, std::bit_ceil(bytes)) : bytes;
}

}  // namespace

Buffers::Buffers(const cuda::Module& support, const Target& target)
    : grid_(measuring::filling_grid(target)),
      fill_(support.function("fill_words")),
      link_(support.function("link_ring")) {}

std::vector<StreamPlace> Buffers::prepare(const Point& point) {
  // What earlier points left may be what is in the way, so a second try starts from nothing.
  for (const bool last_try : {false, true}) {
    try {
      reserve(point);
      break;
    } catch (const cuda::CudaError& error) {
      if (error.code() != CUDA_ERROR_OUT_OF_MEMORY) throw;
      slots_.clear();
      if (!last_try) continue;
      double total = 0;
      for (const Stream& stream : point.streams) total += static_cast<double>(needed_bytes(point, stream));
      const char* owner = point.any(&Stream::pinned) ? "host or the GPU" : "GPU";
      throw cuda::CudaError(error.code(),
                            formatted("its buffers need {}, more than the {} has free", bytes_text(total), owner));
    }
  }
  std::vector<StreamPlace> places(point.streams.size());
  for (const Stream& stream : point.streams) {
    if (stream.buffer == stream.index) places[stream.index].buffer = fill(point, stream);
  }
  for (const Stream& stream : point.streams) {
    const std::uint64_t buffer = places[stream.buffer].buffer;
    places[stream.index] = {buffer, slots_[stream.index].table.address(), make_handle(stream, buffer)};
  }
  return places;
}

std::uint64_t Buffers::make_handle(const Stream& stream, std::uint64_t buffer) {
  if (stream.access.op != Op::tex && stream.access.op != Op::bulk_tensor) return 0;
  Slot& slot = slots_[stream.index];
  const Addresses& at = stream.addresses;
  cuda::synchronize();  // A kernel may still use the one before.
  if (stream.access.op == Op::bulk_tensor) {
    slot.tensor_map = cuda::make_tensor_map(buffer + at.offset, tensor_shape(stream));
    return slot.tensor_map.address();
  }
  slot.texture =
      cuda::Texture({buffer, static_cast<std::size_t>(texture_bytes(at))}, static_cast<unsigned>(at.width / 4));
  return slot.texture.handle();
}

void Buffers::reserve(const Point& point) {
  slots_.resize(std::max(slots_.size(), point.streams.size()));
  for (const Stream& stream : point.streams) {
    Slot& slot = slots_[stream.index];
    const std::uint64_t bytes = needed_bytes(point, stream);
    if (bytes > 0 && (slot.memory.bytes() < bytes || slot.memory.pinned() != stream.pinned())) {
      cuda::synchronize();  // Freeing host memory need not wait for the kernels that use it.
      slot = {};
      slot.memory = cuda::DeviceMemory(with_headroom(bytes), stream.pinned());
    }
    const std::shared_ptr<const IndexTable>& indices = stream.addresses.indices;
    if (!indices || indices == slot.indices) continue;
    slot.indices.reset();
    slot.table = cuda::DeviceMemory(indices->entries.size() * sizeof(ptx::u32));
    CACHEPROBE_CUDA(cuMemcpyHtoD, cuda::device_pointer(slot.table.address()), indices->entries.data(),
                    indices->entries.size() * sizeof(ptx::u32));
    slot.indices = indices;
  }
}

std::uint64_t Buffers::fill(const Point& point, const Stream& owner) {
  Slot& slot = slots_[owner.index];
  const Stream* ring = point.ring_under(owner);
  const std::uint64_t bytes = point.buffer_bytes(owner);
  ptx::u64 address = slot.memory.address();
  const ptx::u64 boundary = (address | 0xffffffffU) + 1;
  if (has_short_links(ring) && address + bytes > boundary) address = boundary;

  const bool stays_filled = ring == nullptr && !point.writes_to(owner);
  if (stays_filled && slot.filled_bytes >= bytes) return address;
  slot.filled_bytes = 0;
  if (point.any([&](const Stream& stream) { return stream.buffer == owner.index && !stream.stores(); }))
    cuda::launch_with(fill_, grid_, address, ptx::u64{bytes / 4}, buffer_salt(owner.index));
  if (ring != nullptr) {
    const Addresses& at = ring->addresses;
    cuda::launch_with(link_, grid_, ptx::u64{address + at.offset}, Walk(at, {1, 1, at.accesses, 1}).layout(),
                      static_cast<ptx::u32>(ring->access.type.lane_bytes));
  }
  if (stays_filled) slot.filled_bytes = bytes;
  return address;
}

}  // namespace cacheprobe::experiment
