#include "experiment/streams/walk.h"

#include <bit>
#include <cmath>
#include <utility>

namespace cacheprobe::experiment {
namespace {

// ceil(2^power / divisor), where that fits 64 bits. Long division, as 32-bit hosts have no wider type.
std::uint64_t reciprocal(unsigned power, std::uint64_t divisor) {
  std::uint64_t result = 1 / divisor;
  std::uint64_t rest = 1 % divisor;
  for (unsigned i = 0; i < power; ++i) {
    result = 2 * result + 2 * rest / divisor;
    rest = 2 * rest % divisor;
  }
  return result + (rest != 0 ? 1 : 0);
}

ptx::Shuffle make_shuffle(std::uint64_t count) {
  if (count == 0) return {.count = 0, .mask = 0, .shift = 1};
  const auto bits = static_cast<std::uint64_t>(std::bit_width(count) - 1);
  return {.count = count, .mask = std::bit_floor(count) - 1, .shift = std::max<std::uint64_t>(1, (bits + 1) / 2)};
}

ptx::Records make_records(const Addresses& at) {
  const std::uint64_t records = at.size / at.record;
  const std::uint64_t window = std::min(records, at.window / at.record);
  return {.record = make_divisor(at.record / at.stride),
          .window = make_divisor(window),
          .whole_windows = records / window,
          .whole = make_shuffle(window),
          .last = make_shuffle(records % window)};
}

ptx::Tiles make_tiles(const Addresses& at, const Schedule& schedule) {
  const std::uint64_t elements = at.size / at.width;
  return {.scope_threads = make_divisor(schedule.threads),
          .block_threads = make_divisor(schedule.block_threads),
          .elements = make_divisor(elements),
          .thread_stride = at.stride / at.width % elements,
          .block_stride = at.block_stride / at.width % elements,
          .step_stride = at.step_stride / at.width % elements};
}

ptx::BlockGrid make_block_grid(const MatrixShape& shape, std::uint64_t blocks) {
  const std::uint64_t rows = std::max<std::uint64_t>(1, blocks / shape.grid_columns);
  std::uint64_t group = shape.order == BlockOrder::row ? 1 : rows;
  if (shape.order == BlockOrder::grouped) group = std::min(rows, shape.group_rows);
  return {.group_blocks = make_divisor(group * shape.grid_columns),
          .group_rows = make_divisor(group),
          .last_rows = make_divisor(std::max<std::uint64_t>(1, rows % group)),
          .whole_groups = rows / group};
}

ptx::Matrix make_matrix(const Addresses& at, const Schedule& schedule) {
  const MatrixShape& shape = at.matrix;
  return {.grid = make_block_grid(shape, schedule.threads / schedule.block_threads),
          .scope_threads = make_divisor(schedule.threads),
          .block_threads = make_divisor(schedule.block_threads),
          .tile_elements = make_divisor(shape.tile_width / at.width * shape.tile_rows),
          .tile_width = make_divisor(shape.tile_width / at.width),
          .tiles_across = make_divisor(shape.tiles_across()),
          .tiles_down = make_divisor(shape.tiles_down(at.size)),
          .pitch = shape.pitch / at.width,
          .tile_pitch = shape.pitch / at.width * shape.tile_rows,
          .walks_across = shape.walk == TileWalk::across ? 1U : 0U,
          .walks_down = shape.walk == TileWalk::down ? 1U : 0U};
}

ptx::u32 in_32_bits(double share) { return static_cast<ptx::u32>(std::min(std::ceil(share * 0x1p32), 0x1p32 - 1)); }

// Rank r of `ranks`, from 1, is drawn in proportion to r^-skew.
ptx::Zipf make_zipf(std::uint64_t ranks, double skew) {
  using ptx::Zipf;
  const double begin = Zipf::exact_ranks + 0.5;
  const double span = std::log(std::max(1.0, (static_cast<double>(ranks) + 0.5) / begin));
  const double rise = 1 - skew;
  const auto weight = [&](int rank) { return std::cmp_less_equal(rank, ranks) ? std::pow(rank, -skew) : 0; };
  // The weight of the ranks after the exact ones is taken as the integral of r^-skew.
  double total = std::pow(begin, rise) * (rise == 0 ? span : std::expm1(rise * span) / rise);
  for (int rank = 1; rank <= Zipf::exact_ranks; ++rank) total += weight(rank);

  Zipf zipf{.end = (2 * ranks + 1) << (Zipf::fraction_bits - 1), .beyond = {}, .chance = {}, .factor = {}};
  double so_far = 0;
  for (int i = 0; i < Zipf::exact_ranks; ++i) {
    so_far += weight(i + 1);
    zipf.beyond[i] = in_32_bits(static_cast<std::uint64_t>(i) + 1 < ranks ? so_far / total : 1);
  }
  for (int i = 0; i < Zipf::digits; ++i) {
    const double step = std::ldexp(span, -i - 1);
    zipf.factor[i] = in_32_bits(std::exp(-step));
    zipf.chance[i] = in_32_bits(1 / (1 + std::exp(rise * step)));
  }
  return zipf;
}

// The bits of an index say which tosses shrank the rank, from the top bit down.
std::vector<std::uint64_t> ends_after_tosses(const ptx::Zipf& zipf) {
  std::vector<std::uint64_t> ends(std::size_t{1} << ptx::Zipf::digits, zipf.end);
  std::size_t bit = ends.size();
  for (const ptx::u32 factor : zipf.factor) {
    bit /= 2;
    for (std::size_t i = 0; i < ends.size(); i += 2 * bit) ends[i + bit] = ptx::shrunk(ends[i], factor);
  }
  return ends;
}

// The positions after which a stream's addresses repeat.
std::uint64_t cycle_of(const Addresses& at) {
  if (at.indices) return at.indices->entries.size() * at.gathered_elements();
  if (at.repeats > 1) return at.elements() * at.repeats;
  if (!at.regular()) return at.accesses;
  return at.elements() * (at.pattern == Pattern::broadcast ? ptx::warp_size : 1);
}

}  // namespace

Schedule make_schedule(const Phase& phase) {
  const Launch& launch = phase.launch;
  const std::uint64_t copies = launch.scope == Scope::block ? launch.blocks : 1;
  Schedule schedule{
      .block_threads = launch.threads, .threads = launch.threads * (launch.blocks / copies), .copies = copies};
  for (const Stream& stream : phase.streams)
    schedule.accesses = std::max(schedule.accesses, length_in_phase(stream, schedule));
  return schedule;
}

std::uint64_t length_in_phase(const Stream& stream, const Schedule& of_phase) {
  const std::uint64_t accesses = stream.addresses.accesses;
  if (!stream.has_own_pace()) return accesses * (stream.chases() ? of_phase.threads : 1);
  const std::uint64_t own_threads = of_phase.threads / stream.share;
  const std::uint64_t last_thread = (accesses - 1) % own_threads;
  const std::uint64_t last_groups = last_thread / of_phase.block_threads + 1;
  const std::uint64_t in_last_step =
      stream.share == 1 ? last_thread + 1 : last_groups * stream.share * of_phase.block_threads;
  return (accesses - 1) / own_threads * stream.every * of_phase.threads + in_last_step;
}

Schedule schedule_of(const Phase& phase, const Stream& stream) {
  const Schedule whole = make_schedule(phase);
  if (!stream.has_own_pace()) return whole;
  Schedule own{.block_threads = whole.block_threads,
               .threads = whole.threads / stream.share,
               .accesses = stream.addresses.accesses,
               .copies = whole.copies * stream.share};
  if (!stream.wraps || length_in_phase(stream, whole) == whole.accesses) return own;

  // It goes on to the end of the phase, in whole groups of blocks and whole copies.
  const std::uint64_t whole_steps = whole.accesses / whole.threads;
  const std::uint64_t rest = whole_steps % stream.every == 0 ? whole.accesses % whole.threads : 0;
  const std::uint64_t in_last_step =
      stream.share == 1 ? rest : rest / whole.block_threads / stream.share * whole.block_threads;
  const std::uint64_t covered = (whole_steps + stream.every - 1) / stream.every * own.threads + in_last_step;
  own.accesses = std::max(own.accesses, covered - (stream.uses_tma() ? covered % ptx::warp_size : 0));
  return own;
}

std::uint64_t steps_per_round(const Phase& phase) {
  constexpr std::uint64_t chase_steps = 16;  // Enough that the loop's branch does not show in the latency.
  return phase.only_chases() ? chase_steps : phase.launch.in_flight;
}

std::uint64_t shared_bytes_of_a_step(const Stream& stream, const Launch& launch) {
  return stream.access.does().fills_shared() ? launch.warps() * ptx::warp_size * stream.addresses.width : 0;
}

// Room for the largest block's, which also keeps what follows aligned for a tensor copy.
std::uint64_t barrier_bytes(const Operation& does) {
  constexpr std::uint64_t most_warps = 32;
  return does.counted_as == CountedAs::bulk ? most_warps * ptx::mbarrier_bytes : 0;
}

std::uint64_t shared_bytes(const Phase& phase) {
  std::uint64_t bytes = 0;
  for (const Stream& stream : phase.streams)
    bytes +=
        shared_bytes_of_a_step(stream, phase.launch) * phase.launch.in_flight + barrier_bytes(stream.access.does());
  return bytes;
}

std::uint64_t shared_bytes(const Point& point) {
  std::uint64_t bytes = 0;
  for (const Phase& phase : point.phases()) bytes = std::max(bytes, shared_bytes(phase));
  return bytes;
}

double tiled_reach(const Addresses& addresses, const Schedule& schedule) {
  const ptx::Tiles tiles = make_tiles(addresses, schedule);
  const auto product = [](std::uint64_t a, std::uint64_t b) { return static_cast<double>(a) * static_cast<double>(b); };
  return product(schedule.block_threads, tiles.thread_stride) +
         product(schedule.threads / schedule.block_threads, tiles.block_stride) +
         product(addresses.accesses / schedule.threads, tiles.step_stride);
}

ptx::Divisor make_divisor(std::uint64_t value) {
  const auto shift = static_cast<unsigned>(std::bit_width(value - 1));
  return {.value = value,
          .reciprocal64 = reciprocal(63 + shift, value),
          .reciprocal32 = static_cast<ptx::u32>(reciprocal(31 + shift, value)),
          .shift = shift};
}

Walk::Walk(const Addresses& addresses, const Schedule& schedule)
    : pattern_(addresses.pattern), offset_(addresses.offset), schedule_(schedule), indices_(addresses.indices) {
  const std::uint64_t elements = addresses.elements();
  const std::uint64_t cycle = cycle_of(addresses);
  const std::uint64_t length = addresses.accesses;
  const bool chase = pattern_ == Pattern::chase;
  folds_ = !chase && length > cycle && length != schedule.accesses && length % cycle != 0;
  const std::uint64_t period = chase ? elements : (folds_ ? length : std::min(length, cycle));

  layout_.stride = pattern_ == Pattern::tiled ? addresses.width : addresses.stride;
  layout_.period = make_divisor(period);
  layout_.cycle = make_divisor(folds_ ? cycle : period);
  layout_.advance = chase ? std::max<std::uint64_t>(1, elements / schedule.threads) : schedule.threads % period;
  layout_.key = ptx::data_word(addresses.seed, 1);
  if (chase || pattern_ == Pattern::random) layout_.records = make_records(addresses);
  if (pattern_ == Pattern::zipf) {
    layout_.zipf = make_zipf(elements / addresses.gathered_elements(), addresses.skew);
    zipf_ends_ = ends_after_tosses(layout_.zipf);
  }
  if (pattern_ == Pattern::tiled) layout_.tiles = make_tiles(addresses, schedule);
  if (pattern_ == matrix_pattern) extension_.matrix = make_matrix(addresses, schedule);
  extension_.record = make_divisor(addresses.gathered_elements() * addresses.repeats);
  is_extended_ = pattern_ == matrix_pattern || extension_.record.value > 1;
}

std::uint64_t Walk::extended_element(std::uint64_t position) const {
  const auto record = ptx::quotient(ptx::u64{position}, extension_.record);
  if (pattern_ == Pattern::linear) return record;
  if (!indices_) return ptx::extended_element<ptx::u64>(layout_, extension_, pattern_, position);
  return ptx::element_of_record<ptx::u64>(extension_.record, indices_->entries[static_cast<std::size_t>(record)],
                                          position);
}

bool Walk::restarts() const {
  return pattern_ == Pattern::chase && (schedule_.accesses % schedule_.threads != 0 ||
                                        schedule_.accesses / schedule_.threads % layout_.period.value != 0);
}

std::uint64_t Walk::position(std::uint64_t access) const {
  if (pattern_ != Pattern::chase) return ptx::Cursor<ptx::u64>(layout_, access).position(layout_, folds_);
  const auto start = ptx::chase_start<ptx::u64>(layout_, access % schedule_.threads);
  return ptx::modulo<ptx::u64>(start + access / schedule_.threads, layout_.period);
}

}  // namespace cacheprobe::experiment
