#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/policy/access.h"
#include "experiment/config/index_file.h"
#include "experiment/config/keys.h"

namespace cacheprobe::experiment {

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
  std::uint64_t carveout = 0;  // Percent of L1 given to shared memory.
  std::uint64_t l2_fetch = 0;  // Bytes; 0 leaves it to the driver.
  bool l1_opt_in = false;
  bool fills = false;                 // blocks = "fill".
  std::uint64_t resident_blocks = 1;  // The blocks that one SM runs at once.

  // The warps of a block.
  [[nodiscard]] std::uint64_t warps() const { return (threads + ptx::warp_size - 1) / ptx::warp_size; }

  // This counts threads alone. Registers and shared memory may allow fewer.
  [[nodiscard]] std::uint64_t most_blocks_on_an_sm(const Target& target) const {
    const std::uint64_t by_threads = target.threads_per_sm / (warps() * ptx::warp_size);
    return std::max<std::uint64_t>(1, std::min(target.blocks_per_sm, by_threads));
  }
  [[nodiscard]] std::uint64_t blocks_in_a_wave(const Target& target) const {
    return std::min(blocks, target.sms * resident_blocks);
  }
  [[nodiscard]] std::uint64_t blocks_on_busiest_sm(const Target& target) const {
    return (blocks_in_a_wave(target) + target.sms - 1) / target.sms;
  }
};

// The tiles of the pattern "matrix", and the grid of blocks that reads them.
struct MatrixShape {
  std::uint64_t pitch = 0;  // Bytes, as is the tile's width.
  std::uint64_t tile_width = 0;
  std::uint64_t tile_rows = 0;
  TileWalk walk = TileWalk::across;
  std::uint64_t grid_columns = 0;
  BlockOrder order = BlockOrder::row;
  std::uint64_t group_rows = 0;  // For BlockOrder::grouped.

  // What is left over at the end of a row, or after the last row of tiles, is padding.
  [[nodiscard]] std::uint64_t tiles_across() const { return pitch / tile_width; }
  [[nodiscard]] std::uint64_t tiles_down(std::uint64_t size) const { return size / pitch / tile_rows; }

  auto operator<=>(const MatrixShape&) const = default;  // NOLINT(modernize-use-nullptr): it sees one in the default.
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
  std::uint64_t width = 0;  // The bytes of one access.
  std::uint64_t block_stride = 0;
  std::uint64_t step_stride = 0;
  double skew = 0;
  std::shared_ptr<const IndexTable> indices = {};
  MatrixShape matrix = {};
  std::uint64_t repeats = 1;  // In a linear table of indices, the accesses in a row that go to one entry.
  std::uint64_t run = 0;      // For TMA, the lanes in a row whose bytes lie together; otherwise 0.
  bool by_texture = false;    // Its sectors count as repeated_sectors() says.

  [[nodiscard]] std::uint64_t elements() const { return size / stride; }

  // Whether it visits its elements equally often, so that what it touches follows from its sizes alone.
  [[nodiscard]] bool regular() const { return pattern <= Pattern::chase && repeats == 1; }

  // The elements that one draw or one index stands for. It is 1 for a pattern that has neither.
  [[nodiscard]] std::uint64_t gathered_elements() const {
    return pattern == Pattern::zipf || pattern == Pattern::indices ? record / stride : 1;
  }

  // How the kernel walks the table of `indices`.
  [[nodiscard]] Addresses table() const {
    constexpr std::uint64_t entry = sizeof(ptx::u32);
    return {.size = entry * indices->entries.size(),
            .stride = entry,
            .accesses = accesses,
            .width = entry,
            .repeats = gathered_elements()};
  }

  auto operator<=>(const Addresses&) const = default;  // NOLINT(modernize-use-nullptr): it sees one in the default.
};

struct Stream {
  std::string name;
  Access access;
  Addresses addresses;
  std::size_t index = 0;   // In Point::streams.
  std::size_t buffer = 0;  // The index of the stream whose memory it uses.
  Memory memory = Memory::device;
  std::uint64_t phase = 1;
  std::uint64_t passes = 1;
  double persist = 0;       // The share of its accesses that a persisting window covers.
  std::uint64_t share = 1;  // So many blocks in a row make the same accesses.
  std::uint64_t every = 1;  // It takes part in one step of so many.
  bool wraps = true;        // It starts again, for as long as a longer stream goes on.

  [[nodiscard]] bool loads() const { return access.loads(); }
  [[nodiscard]] bool stores() const { return access.does().stores(); }
  [[nodiscard]] bool reads() const { return access.does().reads(); }
  [[nodiscard]] bool moves_data() const { return access.does().moves_data(); }
  [[nodiscard]] bool uses_tma() const { return access.does().uses_tma(); }
  [[nodiscard]] bool is_atomic() const { return access.does().is_atomic(); }
  [[nodiscard]] bool copies_in_bulk() const { return access.does().counted_as == CountedAs::bulk; }
  [[nodiscard]] bool reads_texture() const { return access.op == Op::tex; }
  [[nodiscard]] bool has_further_op() const { return !is_basic(access.op); }
  // An atom adds 0 and a red adds 1. What has been discarded is undefined.
  [[nodiscard]] bool changes_data() const { return stores() || access.op == Op::red || access.op == Op::discard; }
  [[nodiscard]] bool prefetches() const { return !access.does().moves_data(); }
  [[nodiscard]] bool chases() const { return addresses.pattern == Pattern::chase; }
  [[nodiscard]] bool pinned() const { return memory == Memory::pinned; }
  // Whether it may sit out steps of its phase. One that uses TMA does so rather than copy for a part of a warp.
  [[nodiscard]] bool has_own_pace() const { return share > 1 || every > 1 || !wraps || uses_tma(); }
  // Whether its device code is ptx/extended_stream.cuh.
  [[nodiscard]] bool is_extended() const {
    return has_further_op() || has_own_pace() || addresses.pattern == matrix_pattern ||
           addresses.gathered_elements() > 1;
  }
  [[nodiscard]] std::string phase_name() const { return "phase" + std::to_string(phase); }
};

// Some streams under a launch.
struct Workload {
  Launch launch;
  std::vector<Stream> streams;

  template <class Predicate>
  [[nodiscard]] bool any(const Predicate& predicate) const {
    return std::any_of(streams.begin(), streams.end(), [&](const Stream& s) { return std::invoke(predicate, s); });
  }
  [[nodiscard]] bool loads() const { return any(&Stream::loads); }
  [[nodiscard]] bool reads() const { return any(&Stream::reads); }
  [[nodiscard]] bool stores() const { return any(&Stream::stores); }
  [[nodiscard]] bool chases() const { return any(&Stream::chases); }
  [[nodiscard]] bool only_chases() const { return !any(std::not_fn(&Stream::chases)); }
};

// Streams that walk together. Its launch has the phase's own passes and warm-up.
struct Phase : Workload {
  [[nodiscard]] std::string name() const { return streams.front().phase_name(); }
};

struct KernelPoint;

// One combination of a sweep, with every default filled in.
struct Point : Workload {
  Params params = {};
  std::shared_ptr<const Target> target = {};
  std::shared_ptr<const KernelPoint> own =
      {};             // A user's own kernel. Then it has no streams, and of `launch` only `cache`.
  bool local = true;  // False if its target was named. Then it is predicted by the model, and not measured.

  [[nodiscard]] const Value* param(std::string_view key) const { return find_param(params, key); }
  void set_param(std::string_view key, const Value& value);

  // Its value on an axis of its sweep. "fill" is one value, whatever count it gives for each kernel.
  [[nodiscard]] Value value_on(const std::string& axis) const {
    return axis == "launch.blocks" && launch.fills ? Value("fill") : *param(axis);
  }
  [[nodiscard]] std::vector<Value> values_on(const std::vector<std::string>& axes) const;

  // The phases in the order that they run. The warm-up belongs to the first.
  [[nodiscard]] std::vector<Phase> phases() const;

  // The chase whose ring is in a stream's buffer; null if there is none.
  [[nodiscard]] const Stream* ring_under(const Stream& stream) const;

  // How far the streams that share a stream's buffer reach, in whole words of 4 bytes. It is 0 if that stream uses
  // another's buffer.
  [[nodiscard]] std::uint64_t buffer_bytes(const Stream& owner) const;

  // Whether some stream changes this one's buffer.
  [[nodiscard]] bool writes_to(const Stream& stream) const;
  [[nodiscard]] bool rewrites_its_loads() const {
    return any([&](const Stream& stream) { return stream.reads() && writes_to(stream); });
  }
};

// A stream's texture starts where its buffer does, and has whole texels.
[[nodiscard]] inline std::uint64_t texture_bytes(const Addresses& at) {
  return at.offset + at.size - at.size % at.width;
}

// Why a persisting window over the stream would do nothing, on a GPU whose windows must be smaller than `widest`
// bytes. Empty if it would work, or if the stream has none.
[[nodiscard]] std::string too_wide_for_a_window(const Stream& stream, std::uint64_t widest);

}  // namespace cacheprobe::experiment
