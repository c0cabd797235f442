// Answers the model's calls for a warp's next requests, from the streams' patterns.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "core/support/sizes.h"
#include "experiment/streams/occupancy.h"
#include "experiment/streams/predict.h"
#include "experiment/streams/walk.h"
#include "model/host.h"

namespace cacheprobe::experiment {
namespace {

using model::LineRequest;
using model::Sectors;
using std::uint32_t;
using std::uint64_t;

using WarpLines = std::array<LineRequest, ptx::warp_size>;
using LineSpan = std::span<const LineRequest>;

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

// Does the same for one address in each lane. Which lanes share a line is a matter of chance, so it has no branch on
// that.
CACHEPROBE_HOT LineSpan merge_lanes(LineGeometry geometry, uint64_t buffer_address, const Walk::WarpOffsets& offsets,
                                    uint32_t lanes, WarpLines& lines) {
  constexpr uint32_t hashes = 8192;
  const auto hash_of = [](uint64_t line) { return model::scaled(line * model::golden_ratio, hashes); };
  std::array<uint64_t, ptx::warp_size> line_of;
  std::array<std::uint8_t, hashes> first_lane_with;  // Only the entries that are written here are read.
  for (uint32_t lane = lanes; lane-- > 0;) {
    line_of[lane] = geometry.request_for(buffer_address + offsets[lane]).line;
    first_lane_with[hash_of(line_of[lane])] = static_cast<std::uint8_t>(lane);
  }
  std::array<uint32_t, ptx::warp_size> index_of;  // In `lines`, for a lane that is the first with its line.
  uint32_t count = 0;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    const auto [line, sectors] = geometry.request_for(buffer_address + offsets[lane]);
    uint32_t first = first_lane_with[hash_of(line)];
    while (line_of[first] != line) ++first;  // Another line has the same hash, which is rare.
    index_of[lane] = count;
    lines[count] = {.line = line};
    lines[index_of[first]].sectors |= sectors;
    count += first == lane ? 1 : 0;
  }
  return {lines.data(), count};
}

// Turns one warp's accesses to one stream into the lines and sectors that it asks of L1.
class Coalescer {
 public:
  Coalescer(const Addresses& at, uint64_t buffer, const Schedule& schedule, uint64_t line_bytes)
      : at_(at),
        walk_(at, schedule),
        geometry_(line_bytes),
        buffer_address_(modelled_address(buffer)),
        origin_(buffer_address_ + at.offset),
        narrow_(at.elements() < narrow_limit),
        lone_thread_(schedule.threads == 1 && schedule.copies == 1) {
    const bool chases = at.pattern == Pattern::chase;
    if (at.regular() && !chases && at.stride <= sector_bytes)
      run_ = at.pattern == Pattern::random ? at.record / at.stride : endless;
    if (!chases || schedule.threads == 1)
      unwrapped_ = std::min(walk_.layout().period.value, walk_.layout().cycle.value);
    if (at.pattern == Pattern::linear && run_ == endless) contiguous_ = unwrapped_;
    remembered_.resize(warps_worth_remembering(schedule));
  }

  [[nodiscard]] const Addresses& addresses() const { return at_; }

  // Whether lanes have to be worked out one by one, which takes longer.
  [[nodiscard]] bool scatters() const { return run_ < 4; }

  // For the `lanes` accesses from `first` on. The result is valid until the next call.
  [[nodiscard]] LineSpan coalesce(uint64_t first, uint32_t lanes) {
    if (first + lanes <= contiguous_) return contiguous_lines(first, lanes);
    return lone_thread_ ? line_of_lone_thread(first) : coalesce_any(first, lanes);
  }

 private:
  static constexpr uint64_t endless = std::numeric_limits<uint64_t>::max();
  static constexpr uint64_t narrow_limit = uint64_t{1} << 31U;  // Below it, ptx/'s cheaper 32-bit arithmetic is exact.

  // The lines of 32 accesses in a row. It has none until they are first asked for.
  struct RememberedWarp {
    std::size_t count = 0;
    WarpLines lines;
  };

  // A short stream beside a long one wraps again and again, so its warps ask for the same lines each time round.
  [[nodiscard]] std::size_t warps_worth_remembering(const Schedule& schedule) const {
    constexpr uint64_t most_warps = 8192;  // They take 4 MiB.
    const uint64_t period = walk_.layout().period.value;
    const uint64_t warps = period / ptx::warp_size;
    const bool repeats = at_.pattern != Pattern::chase && schedule.accesses >= 2 * period;
    const bool aligned = period % ptx::warp_size == 0 && schedule.block_threads % ptx::warp_size == 0;
    return scatters() && repeats && aligned && warps <= most_warps ? static_cast<std::size_t>(warps) : 0;
  }

  [[nodiscard]] uint64_t within_period(uint64_t access) const {
    const ptx::Divisor& period = walk_.layout().period;
    if (access < period.value) return access;
    if (access < narrow_limit) return ptx::modulo(static_cast<ptx::u32>(access), period);
    return ptx::modulo<ptx::u64>(access, period);
  }

  [[nodiscard]] uint64_t position(uint64_t access) const {
    return access < unwrapped_ ? access : walk_.position(access);
  }

  [[nodiscard]] uint64_t address_at(uint64_t position) const {
    if (at_.pattern == Pattern::indices || walk_.is_extended()) return buffer_address_ + walk_.offset_at(position);
    const ptx::Layout& layout = walk_.layout();
    const bool shuffles = at_.pattern == Pattern::random || at_.pattern == Pattern::chase;
    const uint64_t element = shuffles && narrow_ ? ptx::random_element(layout, static_cast<ptx::u32>(position))
                                                 : ptx::element_at<ptx::u64>(layout, at_.pattern, position);
    return origin_ + ptx::byte_offset<ptx::u64>(layout, element);
  }

  LineSpan line_at(uint64_t address) {
    lines_[0] = geometry_.request_for(address);
    return {lines_.data(), 1};
  }

  LineSpan lines_between(uint64_t low, uint64_t high) {
    std::size_t count = 0;
    geometry_.split(low, high, [&](LineRequest request) { lines_[count++] = request; });
    return {lines_.data(), count};
  }

  LineSpan contiguous_lines(uint64_t start, uint32_t lanes) {
    const uint64_t low = origin_ + start * at_.stride;
    return lines_between(low, low + (lanes - 1) * at_.stride);
  }

  // A lone thread makes its accesses in order, so they are worked out 32 at a time.
  [[gnu::noinline]] LineSpan line_of_lone_thread(uint64_t access) {
    const auto in_batch = static_cast<std::size_t>(access % ptx::warp_size);
    if (access - in_batch != batch_start_) {
      batch_start_ = access - in_batch;
      batch_offsets_ = walk_.warp_offsets(batch_start_);
    }
    return line_at(buffer_address_ + batch_offsets_[in_batch]);
  }

  [[gnu::noinline]] LineSpan coalesce_any(uint64_t first, uint32_t lanes) {
    const uint64_t start = within_period(first);
    if (start + lanes <= contiguous_) return contiguous_lines(start, lanes);
    if (remembered_.empty() || lanes < ptx::warp_size) return work_out(first, lanes);
    RememberedWarp& warp = remembered_[static_cast<std::size_t>(start / ptx::warp_size)];
    if (warp.count == 0) {
      warp.count = work_out(first, lanes).size();
      warp.lines = lines_;
    }
    return {warp.lines.data(), warp.count};
  }

  [[gnu::flatten, gnu::noinline]] LineSpan work_out(uint64_t first, uint32_t lanes) {
    if (lanes == 1) return line_at(address_at(position(first)));
    if (run_ <= 1) return merge_lanes(geometry_, buffer_address_, walk_.warp_offsets(first), lanes, lines_);
    if (run_ == endless) {
      const uint64_t start = position(first);
      const uint64_t last = start + lanes - 1;
      if (position(first + lanes - 1) == last) return lines_between(address_at(start), address_at(last));
    }
    return merge_runs(first, lanes);
  }

  [[gnu::flatten, gnu::noinline]] LineSpan merge_runs(uint64_t first, uint32_t lanes) {
    const LineGeometry geometry = geometry_;
    LineMerger merger(lines_);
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
    return {lines_.data(), merger.size()};
  }

  Addresses at_;
  Walk walk_;
  LineGeometry geometry_;
  uint64_t buffer_address_;
  uint64_t origin_;          // The address of element 0.
  bool narrow_;              // Whether 32 bits hold every count, which makes a shuffle cheaper.
  bool lone_thread_;         // Whether the grid has only one thread.
  uint64_t run_ = 1;         // Aligned runs of this many positions lie in order in memory, and skip no sector.
  uint64_t unwrapped_ = 0;   // Accesses before this one are their own positions.
  uint64_t contiguous_ = 0;  // Positions before this one cover one range of sectors, which is the fast case.
  WarpLines lines_;
  std::vector<RememberedWarp> remembered_;  // One for each warp of a period, or none.
  uint64_t batch_start_ = endless;
  Walk::WarpOffsets batch_offsets_{};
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

// For a phase in which some stream has a pace of its own, and so its own numbers for threads and steps.
class OwnPaceSource : public model::RequestSource {
 public:
  struct Part {
    Schedule own;
    uint64_t share = 1;
    uint64_t every = 1;
  };

  OwnPaceSource(const Schedule& schedule, Scope scope, std::vector<Coalescer> coalescers, std::vector<Part> parts)
      : whole_(schedule, scope, {}),
        one_scope_(scope == Scope::grid),
        coalescers_(std::move(coalescers)),
        parts_(std::move(parts)) {}

  [[nodiscard]] uint64_t steps(model::WarpId warp) const override { return whole_.steps(warp); }

  [[nodiscard]] std::span<const model::WarpInstruction> requests(model::WarpId warp, uint64_t step) override {
    instructions_.clear();
    for (uint32_t access = 0; access < parts_.size(); ++access) {
      const auto& [own, share, every] = parts_[access];
      const uint64_t in_block = warp.index * ptx::warp_size;
      const uint64_t first =
          step / every * own.threads + (one_scope_ ? warp.block / share * own.block_threads : 0) + in_block;
      if (step % every != 0 || first >= own.accesses) continue;
      const auto lanes = static_cast<uint32_t>(
          std::min<uint64_t>({ptx::warp_size, own.block_threads - in_block, own.accesses - first}));
      instructions_.push_back(
          {.access = access, .threads = lanes, .lines = coalescers_[access].coalesce(first, lanes)});
    }
    return instructions_;
  }

  [[nodiscard]] double footprint(std::size_t access, uint32_t bytes) const override {
    return pieces_touched(coalescers_[access].addresses(), parts_[access].own, bytes);
  }

 private:
  PatternSource whole_;
  bool one_scope_;
  std::vector<Coalescer> coalescers_;
  std::vector<Part> parts_;  // One for each coalescer.
  std::vector<model::WarpInstruction> instructions_;
};

// The model's work for one step of one warp, in lines, judged by the first step of the first warp.
uint64_t warp_step_cost(Coalescer& coalescer, const Launch& launch) {
  constexpr uint64_t lanes_per_line = 8;  // Working out this many addresses takes as long as following a line.
  const auto lanes = static_cast<uint32_t>(std::min<uint64_t>(ptx::warp_size, launch.threads));
  return coalescer.coalesce(0, lanes).size() + (coalescer.scatters() ? lanes / lanes_per_line : 0);
}

// On an H200 these two patterns, and not the caches, set the pace of a kernel whose table fits L1.
uint64_t address_cycles(const Addresses& at) {
  if (at.pattern == Pattern::zipf) return 66;
  return at.pattern == Pattern::random ? 22 : 0;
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
  std::vector<OwnPaceSource::Part> parts;
  uint64_t cost = 0;
  for (const Stream& stream : phase.streams) {
    const Schedule own = schedule_of(phase, stream);
    const uint64_t executions = own.accesses * stream.share;
    const uint64_t end_step = stream.wraps ? schedule.steps() : own.steps() * stream.every;
    accesses.push_back({.behaviour = behaviours[stream.index],
                        .stream = stream.index,
                        .executions = executions,
                        .end_step = end_step,
                        .address_cycles = address_cycles(stream.addresses)});
    parts.push_back({own, stream.share, stream.every});
    cost +=
        warp_step_cost(coalescers.emplace_back(stream.addresses, stream.buffer, own, point.target->line_bytes), launch);
    if (!stream.addresses.indices) continue;
    // The kernel also reads the stream's table of indices, which has a buffer of its own and bypasses L1.
    accesses.push_back({.behaviour = {.l1 = model::L1Priority::bypass},
                        .stream = stream.index,
                        .is_overhead = true,
                        .executions = executions,
                        .end_step = end_step});
    parts.push_back(parts.back());
    coalescers.emplace_back(stream.addresses.table(), most_streams + stream.index, own, point.target->line_bytes);
  }
  std::unique_ptr<model::RequestSource> source;
  if (phase.any(&Stream::has_own_pace)) {
    source = std::make_unique<OwnPaceSource>(schedule, launch.scope, std::move(coalescers), std::move(parts));
  } else {
    source = std::make_unique<PatternSource>(schedule, launch.scope, std::move(coalescers));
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
          .blocks_share = phase.any([](const Stream& stream) { return stream.share > 1; }),
          .paced = is_paced(point, phase),
          .accesses = std::move(accesses),
          .source = std::move(source)};
}

}  // namespace cacheprobe::experiment
