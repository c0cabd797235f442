#include "measure/buffers.h"

#include <bit>

#include "measure/l2_state.h"
#include "plan/checksum.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

std::uint64_t data_bytes(const Stream& stream) { return (stream.addresses.offset + stream.addresses.size + 3) / 4 * 4; }

bool has_short_links(const Stream& stream) { return stream.chases() && stream.access.type.lane_bytes == 4; }

// A ring of 32-bit links must not cross a 4 GiB boundary. Twice its size always has a place that does not.
std::uint64_t needed_bytes(const Stream& stream) { return data_bytes(stream) * (has_short_links(stream) ? 2 : 1); }

// Small buffers get room to grow, so that a size sweep does not allocate at every point.
std::uint64_t with_headroom(std::uint64_t bytes) {
  constexpr std::uint64_t mib = std::uint64_t{1} << 20U;
  return bytes < 64 * mib ? std::max(2 * mib, std::bit_ceil(bytes)) : bytes;
}

}  // namespace

Buffers::Buffers(const Module& support, const Target& target)
    : grid_(filling_grid(target)), fill_(support.function("fill_words")), link_(support.function("link_ring")) {}

std::vector<std::uint64_t> Buffers::prepare(const Point& point) {
  // What earlier points left may be what is in the way, so a second try starts from nothing.
  for (const bool last_try : {false, true}) {
    try {
      reserve(point);
      break;
    } catch (const CudaError& error) {
      if (error.code() != CUDA_ERROR_OUT_OF_MEMORY) throw;
      slots_.clear();
      if (!last_try) continue;
      double total = 0;
      for (const Stream& stream : point.streams) total += static_cast<double>(needed_bytes(stream));
      throw CudaError(error.code(), formatted("its buffers need {}, more than the GPU has free", bytes_text(total)));
    }
  }
  std::vector<std::uint64_t> addresses;
  for (std::size_t i = 0; i < point.streams.size(); ++i) addresses.push_back(fill(point, i));
  return addresses;
}

void Buffers::reserve(const Point& point) {
  slots_.resize(std::max(slots_.size(), point.streams.size()));
  for (std::size_t i = 0; i < point.streams.size(); ++i) {
    const std::uint64_t bytes = needed_bytes(point.streams[i]);
    if (slots_[i].memory.bytes() >= bytes) continue;
    slots_[i] = {};
    slots_[i].memory = DeviceMemory(with_headroom(bytes));
  }
}

std::uint64_t Buffers::fill(const Point& point, std::size_t stream) {
  const Stream& wanted = point.streams[stream];
  Slot& slot = slots_[stream];
  const std::uint64_t bytes = data_bytes(wanted);
  ptx::u64 address = slot.memory.address();
  const ptx::u64 boundary = (address | 0xffffffffU) + 1;
  if (has_short_links(wanted) && address + bytes > boundary) address = boundary;

  const bool plain_data = wanted.loads() && !wanted.chases();
  if (plain_data && slot.filled_bytes >= bytes) return address;
  slot.filled_bytes = 0;
  if (wanted.loads()) launch_with(fill_, grid_, address, ptx::u64{bytes / 4}, buffer_salt(stream));
  if (wanted.chases()) {
    launch_with(link_, grid_, ptx::u64{address + wanted.addresses.offset},
                Walk(wanted.addresses, make_schedule(point)).layout(),
                static_cast<ptx::u32>(wanted.access.type.lane_bytes));
  }
  if (plain_data) slot.filled_bytes = bytes;
  return address;
}

}  // namespace cacheprobe
