// Answers the model's calls for a warp's next requests, from the streams' patterns.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "core/support/sizes.h"
#include "experiment/streams/occupancy.h"
#include "experiment/streams/predict.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

using model::LineRequest;
using model::Sectors;
using std::uint32_t;
using std::uint64_t;

using WarpLines = std::array<LineRequest, ptx::warp_size>;

// Maps addresses to lines and sectors, for a line size that is a power of two.
class LineGeometry {
 public:
  explicit LineGeometry(uint64_t line_bytes)
      : line_shift_(static_cast<unsigned>(std::countr_zero(line_bytes))),
        last_sector_(static_cast<unsigned>(line_bytes / sector_bytes - 1)),
        whole_line_(sectors_through.at(last_sector_)) {}

  [[nodiscard]] LineRequest request_for(uint64_t byte) const {
    return {byte >> line_shift_, static_cast<Sectors>(1U << sector_of(byte))};
  }

  // Calls `take` with the request for each line of the bytes from `low` to `high`.
  template <class Take>
  void split(uint64_t low, uint64_t high, const Take& take) const {
    const uint64_t last_line = high >> line_shift_;
    const Sectors up_to_high = sectors_through[sector_of(high)];
    Sectors sectors = sectors_from[sector_of(low)];
    for (uint64_t line = low >> line_shift_; line < last_line; ++line) {
      take({line, static_cast<Sectors>(sectors & whole_line_)});
      sectors = sectors_from[0];
    }
    take({last_line, static_cast<Sectors>(sectors & up_to_high)});
  }

 private:
  static constexpr std::array<Sectors, 8> sectors_from{0xff, 0xfe, 0xfc, 0xf8, 0xf0, 0xe0, 0xc0, 0x80};
  static constexpr std::array<Sectors, 8> sectors_through{0x01, 0x03, 0x07, 0x0f, 0x1f, 0x3f, 0x7f, 0xff};

  [[nodiscard]] unsigned sector_of(uint64_t byte) const {
    return static_cast<unsigned>(byte / sector_bytes) & last_sector_;
  }

  unsigned line_shift_;
  unsigned last_sector_;
  Sectors whole_line_;
};

// Merges requests for the same line, and keeps the lines in the order in which they first came.
class LineMerger {
 public:
  explicit LineMerger(WarpLines& lines) : lines_(lines) {}

  void add(LineRequest request) {
    const auto [line, sectors] = request;
    const uint64_t bit = uint64_t{1} << (line % 64);
    uint64_t& word = seen_[static_cast<std::size_t>(line / 64 % seen_.size())];
    if ((word & bit) != 0) {
      for (std::size_t i = size_; i-- > 0;) {
        if (lines_[i].line != line) continue;
        lines_[i].sectors |= sectors;
        return;
      }
    }
    word |= bit;
    lines_[size_++] = {line, sectors};
  }

  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  WarpLines& lines_;
  std::size_t size_ = 0;
  std::array<uint64_t, 16> seen_{};  // A bit for each line's low bits, which spares most new lines the search.
};

// Turns one warp's accesses to one stream into the lines and sectors that it asks of L1.
class Coalescer {
 public:
  Coalescer(const Addresses& at, uint64_t buffer, const Schedule& schedule, uint64_t line_bytes)
      : at_(at),
        walk_(at, schedule),
        geometry_(line_bytes),
        origin_(modelled_address(buffer) + at.offset),
        narrow_(at.elements() < uint64_t{1} << 31U) {
    const bool chases = at.pattern == Pattern::chase;
    if (at.regular() && !chases && at.stride <= sector_bytes)
      run_ = at.pattern == Pattern::random ? at.record / at.stride : endless;
    if (!chases || schedule.threads == 1)
      unwrapped_ = std::min(walk_.layout().period.value, walk_.layout().cycle.value);
    if (at.pattern == Pattern::linear && run_ == endless) contiguous_ = unwrapped_;
  }

  [[nodiscard]] const Addresses& addresses() const { return at_; }

  // Whether lanes have to be worked out one by one, which takes longer.
  [[nodiscard]] bool scatters() const { return run_ < 4; }

  // For the `lanes` accesses from `first` on. The result is valid until the next call.
  [[nodiscard]] std::span<const LineRequest> coalesce(uint64_t first, uint32_t lanes) {
    if (lanes == 1) {
      lines_[0] = geometry_.request_for(address_at(position(first)));
      return {lines_.data(), 1};
    }
    if (first + lanes > contiguous_) return {lines_.data(), coalesce_any(first, lanes)};
    const uint64_t low = origin_ + first * at_.stride;
    return {lines_.data(), coalesce_range(low, low + (lanes - 1) * at_.stride)};
  }

 private:
  static constexpr uint64_t endless = std::numeric_limits<uint64_t>::max();

  [[nodiscard]] uint64_t position(uint64_t access) const {
    return access < unwrapped_ ? access : walk_.position(access);
  }

  [[nodiscard]] uint64_t address_at(uint64_t position) const {
    if (at_.pattern == Pattern::indices) return origin_ - at_.offset + walk_.offset_at(position);
    const ptx::Layout& layout = walk_.layout();
    const bool shuffles = at_.pattern == Pattern::random || at_.pattern == Pattern::chase;
    const uint64_t element = shuffles && narrow_ ? ptx::random_element(layout, static_cast<ptx::u32>(position))
                                                 : ptx::element_at<ptx::u64>(layout, at_.pattern, position);
    return origin_ + ptx::byte_offset<ptx::u64>(layout, element);
  }

  // These three fill in lines_, and return how many there are.
  std::size_t coalesce_range(uint64_t low, uint64_t high) {
    std::size_t count = 0;
    geometry_.split(low, high, [&](LineRequest request) { lines_[count++] = request; });
    return count;
  }

  [[gnu::flatten, gnu::noinline]] std::size_t coalesce_any(uint64_t first, uint32_t lanes) {
    if (run_ == endless) {
      const uint64_t start = position(first);
      const uint64_t last = start + lanes - 1;
      if (position(first + lanes - 1) == last) return coalesce_range(address_at(start), address_at(last));
    }
    return coalesce_runs(first, lanes);
  }

  [[gnu::flatten, gnu::noinline]] std::size_t coalesce_runs(uint64_t first, uint32_t lanes) {
    const LineGeometry geometry = geometry_;
    LineMerger merger(lines_);
    if (run_ <= 1) {
      // All addresses come first, so that the host can work on several at once.
      std::array<uint64_t, ptx::warp_size> bytes;
      for (uint32_t lane = 0; lane < lanes; ++lane) bytes[lane] = address_at(position(first + lane));
      for (uint32_t lane = 0; lane < lanes; ++lane) merger.add(geometry.request_for(bytes[lane]));
      return merger.size();
    }
    for (uint64_t lane = 0; lane < lanes;) {
      const uint64_t start = position(first + lane);
      const uint64_t low = address_at(start);
      const uint64_t into_run = run_ == endless ? 0 : ptx::modulo<ptx::u64>(start, walk_.layout().records.record);
      uint64_t more = std::min(lanes - lane, run_ - into_run) - 1;
      if (more > 0 && position(first + lane + more) != start + more) more = 0;  // The stream wraps here.
      geometry.split(low, more == 0 ? low : address_at(start + more),
                     [&](LineRequest request) { merger.add(request); });
      lane += more + 1;
    }
    return merger.size();
  }

  Addresses at_;
  Walk walk_;
  LineGeometry geometry_;
  uint64_t origin_;          // The address of element 0.
  bool narrow_;              // Whether 32 bits hold every count, which makes a shuffle cheaper.
  uint64_t run_ = 1;         // Aligned runs of this many positions lie in order in memory, and skip no sector.
  uint64_t unwrapped_ = 0;   // Accesses before this one are their own positions.
  uint64_t contiguous_ = 0;  // Accesses before this one cover one range of sectors, which is the fast case.
  WarpLines lines_;
};

// In each step a warp of a generated kernel makes one instruction for each access, in order.
class PatternSource : public model::RequestSource {
 public:
  PatternSource(const Schedule& schedule, Scope scope, std::vector<Coalescer> coalescers)
      : schedule_(schedule),
        block_stride_(scope == Scope::grid ? schedule.block_threads : 0),
        coalescers_(std::move(coalescers)) {
    for (uint32_t access = 0; access < coalescers_.size(); ++access) instructions_.push_back({.access = access});
  }

  [[nodiscard]] uint64_t steps(model::WarpId warp) const override {
    const uint64_t remaining = schedule_.accesses - std::min(schedule_.accesses, first_thread(warp));
    return (remaining + schedule_.threads - 1) / schedule_.threads;
  }

  [[nodiscard, gnu::flatten]] std::span<const model::WarpInstruction> requests(model::WarpId warp,
                                                                               uint64_t step) override {
    const uint64_t first = first_thread(warp) + step * schedule_.threads;
    const uint64_t left_in_block = schedule_.block_threads - warp.index * ptx::warp_size;
    const uint64_t left = std::min(left_in_block, schedule_.accesses - first);
    const auto lanes = static_cast<uint32_t>(std::min<uint64_t>(ptx::warp_size, left));
    Coalescer* coalescer = coalescers_.data();
    for (model::WarpInstruction& instruction : instructions_) {
      instruction.threads = lanes;
      instruction.lines = coalescer++->coalesce(first, lanes);
    }
    return instructions_;
  }

  [[nodiscard]] double footprint(std::size_t access, uint32_t bytes) const override {
    return pieces_touched(coalescers_[access].addresses(), schedule_, bytes);
  }

 private:
  // Its number within the scope.
  [[nodiscard]] uint64_t first_thread(model::WarpId warp) const {
    return warp.block * block_stride_ + warp.index * ptx::warp_size;
  }

  Schedule schedule_;
  uint64_t block_stride_;
  std::vector<Coalescer> coalescers_;
  std::vector<model::WarpInstruction> instructions_;
};

// The model's work for one step of one warp, in lines, judged by the first step of the first warp.
uint64_t warp_step_cost(Coalescer& coalescer, const Launch& launch) {
  constexpr uint64_t lanes_per_line = 8;  // Working out this many addresses takes as long as following a line.
  const auto lanes = static_cast<uint32_t>(std::min<uint64_t>(ptx::warp_size, launch.threads));
  return coalescer.coalesce(0, lanes).size() + (coalescer.scatters() ? lanes / lanes_per_line : 0);
}

}  // namespace

// The driver hands out whole 2 MiB pages. Buffers lie further apart than any can be long.
uint64_t modelled_address(uint64_t buffer) { return (buffer << 42U) + (buffer * 37 << 21U); }

model::PhaseDescription describe_phase(const Point& point, const Phase& phase,
                                       const std::vector<model::CacheBehaviour>& behaviours) {
  const Launch& launch = phase.launch;
  const Schedule schedule = make_schedule(phase);
  std::vector<model::AccessDescription> accesses;
  std::vector<Coalescer> coalescers;
  uint64_t cost = 0;
  for (const Stream& stream : phase.streams) {
    accesses.push_back(
        {.behaviour = behaviours[stream.index], .stream = stream.index, .executions = schedule.accesses});
    cost += warp_step_cost(coalescers.emplace_back(stream.addresses, stream.buffer, schedule, point.target->line_bytes),
                           launch);
    if (!stream.addresses.indices) continue;
    // The kernel also reads the stream's table of indices, which has a buffer of its own and bypasses L1.
    accesses.push_back({.behaviour = {.l1 = model::L1Priority::bypass},
                        .stream = stream.index,
                        .is_overhead = true,
                        .executions = schedule.accesses});
    coalescers.emplace_back(stream.addresses.table(), most_streams + stream.index, schedule, point.target->line_bytes);
  }
  const bool identical_blocks = launch.scope == Scope::block;
  const uint64_t blocks_with_work = (schedule.accesses + launch.threads - 1) / launch.threads;
  return {.name = phase.name(),
          .warmup = launch.warmup,
          .passes = launch.passes,
          .blocks = identical_blocks ? launch.blocks : std::min(launch.blocks, blocks_with_work),
          .steps = schedule.steps(),
          .steps_in_flight = phase.chases() ? 1 : launch.in_flight,
          .step_cost = cost * launch.warps(),
          .identical_blocks = identical_blocks,
          .paced = is_paced(point, phase),
          .accesses = std::move(accesses),
          .source = std::make_unique<PatternSource>(schedule, launch.scope, std::move(coalescers))};
}

}  // namespace cacheprobe::experiment
