#include "run/characterize/characterize.h"

#include <bit>
#include <cmath>

#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "experiment/streams/latency/histogram.h"

namespace cacheprobe::run {
namespace {

using std::uint64_t;

// The largest multiple of `step` up to `most` for which `fits` holds, given that it holds for all smaller ones.
template <class Fits>
uint64_t largest_fitting(uint64_t step, uint64_t most, const Fits& fits) {
  uint64_t low = 0;
  for (uint64_t high = most / step; low < high;) {
    const uint64_t middle = (low + high + 1) / 2;
    if (fits(middle * step)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low * step;
}

uint64_t power_of_two_near(double bytes, const char* what) {
  const double nearest = std::exp2(std::round(std::log2(bytes)));
  if (nearest >= 32 && nearest <= 256 && std::abs(bytes / nearest - 1) < 0.15) return static_cast<uint64_t>(nearest);
  throw std::runtime_error(formatted("timing puts {} at {:.1f} bytes, which cannot be; is the GPU busy?", what, bytes));
}

class Characterizer {
 public:
  Characterizer(Experiments& experiments, const Target& queried)
      : run_(experiments), found_{queried}, target_(found_.target), small_(std::min(mib, queried.l2_bytes / 8)) {}

  void latencies() {
    set("l1_latency_cycles", target_.l1_latency_cycles, l1_chase(4 * kib, 128, 0));
    const std::string chase = formatted("pattern = 'chase', policy = 'cg', size = {}", small_);
    set("l2_latency_cycles", target_.l2_latency_cycles, run_.timed("latency_cycles", "warmup = 1", chase));
    set("dram_latency_cycles", target_.dram_latency_cycles, run_.timed("latency_cycles", "", chase));
  }

  void l1_sizes() {
    target_.usable_l1_bytes.clear();
    for (const uint64_t carveout : {0U, 25U, 50U, 75U, 100U}) {
      const uint64_t bytes =
          largest_fitting(kib, target_.l1_bytes, [&](uint64_t size) { return fits_l1(size, 128, carveout); });
      if (bytes == 0) throw std::runtime_error("not even 1 KiB stays in L1; is the GPU busy?");
      target_.usable_l1_bytes[carveout] = bytes;
    }
    target_.measured.insert("usable_l1_bytes");
  }

  // A ring a quarter larger than L1 fits only once its stride skips whole lines.
  void line_size() {
    const uint64_t size = target_.usable_l1_bytes.at(0) * 5 / 4;
    uint64_t stride = 32;
    while (stride < 512 && !fits_l1(size, 2 * stride, 0)) stride *= 2;
    set("line_bytes", target_.line_bytes, power_of_two_near(static_cast<double>(stride), "a line"));
  }

  // One thread reads on through empty caches. It misses L1 once for each sector, and L2 once for each fetch.
  void fetch_sizes() {
    const auto timings = [&](const char* more, uint64_t size, uint64_t stride, bool primed = false) {
      return run_.probe_timings(formatted("blocks = 1, threads = 1{}", more),
                                formatted("policy = 'ca', size = {}, stride = {}", size, stride), primed);
    };
    const ptx::Timings l2 = timings("", small_, 256, true);
    const experiment::Boundary past_l1(timings(", warmup = 1", 4 * kib, 128), l2);
    past_l2_ = experiment::Boundary(l2, timings("", small_, 256));
    if (!past_l1.separates() || !past_l2_.separates())
      throw std::runtime_error("timing cannot tell the levels apart; is the GPU busy?");
    const uint64_t size = small_ / 4;
    const ptx::Timings walk = timings("", size, 8);
    const auto bytes_for_each = [&](const experiment::Boundary& miss) {
      return static_cast<double>(size) / miss.slower_sectors(walk).value;
    };
    set("sector_bytes", target_.sector_bytes, power_of_two_near(bytes_for_each(past_l1), "a sector"));
    set("dram_fetch_bytes", target_.dram_fetch_bytes, power_of_two_near(bytes_for_each(past_l2_), "a DRAM fetch"));
  }

  // An SM keeps a copy of all that it reads in its own partition, so its hits slow down at that partition's size.
  void l2_sizes() {
    const auto reread = [&](uint64_t size) {
      return run_.probe_timings("blocks = 1, warmup = 1", formatted("policy = 'cg', size = {}", size));
    };
    const double near_cycles = experiment::median_cycles(reread(small_));
    const uint64_t step = std::bit_floor(target_.l2_bytes / 32);
    found_.near_l2_bytes = largest_fitting(step, 2 * target_.l2_bytes, [&](uint64_t size) {
      return experiment::median_cycles(reread(size)) < 1.25 * near_cycles;
    });
    found_.any_l2_bytes = largest_fitting(step, 2 * target_.l2_bytes, [&](uint64_t size) {
      const ptx::Timings timings = reread(size);
      return past_l2_.slower_sectors(timings).value < 0.75 * experiment::total_sectors(timings);
    });
    const double share = static_cast<double>(found_.any_l2_bytes) / static_cast<double>(target_.l2_bytes);
    if (share < 0.6 || share > 1.5) {
      throw std::runtime_error(formatted("timing finds {} of L2 where the driver says {}; is the GPU busy?",
                                         bytes_text(static_cast<double>(found_.any_l2_bytes)),
                                         bytes_text(static_cast<double>(target_.l2_bytes))));
    }
    set("l2_partitions", target_.l2_partitions, uint64_t{3 * found_.near_l2_bytes < 2 * found_.any_l2_bytes ? 2U : 1U});
  }

  void bandwidths() {
    const auto read = [&](const char* launch, const char* policy, uint64_t size) {
      return run_.timed("bandwidth_gbs", launch, formatted("type = 'uint4', policy = '{}', size = {}", policy, size));
    };
    set("l1_bandwidth_gbs", target_.l1_bandwidth_gbs,
        read("scope = 'block', warmup = 1, passes = 256", "ca", std::bit_floor(target_.usable_l1_bytes.at(0) * 3 / 4)));
    set("l2_bandwidth_gbs", target_.l2_bandwidth_gbs,
        read("warmup = 1, passes = 256", "cg", found_.near_l2_bytes * 2 / 3));
    set("dram_bandwidth_gbs", target_.dram_bandwidth_gbs,
        read("blocks = 'cover', in_flight = 4", "default", std::max(64 * mib, 32 * target_.l2_bytes)));
  }

  [[nodiscard]] const Characterization& found() const { return found_; }

 private:
  template <class Figure, class Value>
  void set(const char* name, Figure& figure, Value value) {
    figure = value;
    target_.measured.insert(name);
  }

  [[nodiscard]] double l1_chase(uint64_t size, uint64_t stride, uint64_t carveout) {
    // A pass goes round a small ring many times, or the start of each pass would show in the figure.
    return run_.timed("latency_cycles", "warmup = 1, passes = 2",
                      formatted("pattern = 'chase', policy = 'ca', size = {}, stride = {}, accesses = {}", size, stride,
                                size / stride * (size < 64 * kib ? 64 : 1)),
                      carveout);
  }

  // One miss in a hundred loads adds more than this.
  [[nodiscard]] bool fits_l1(uint64_t size, uint64_t stride, uint64_t carveout) {
    return l1_chase(size, stride, carveout) < 1.05 * target_.l1_latency_cycles.value();
  }

  Experiments& run_;
  Characterization found_;
  Target& target_;
  uint64_t small_;  // Well inside one partition of L2.
  experiment::Boundary past_l2_;
};

}  // namespace

Characterization characterize(Experiments& experiments, const Target& queried, const Progress& progress) {
  Characterizer characterizer(experiments, queried);
  constexpr std::array steps{&Characterizer::latencies,   &Characterizer::l1_sizes, &Characterizer::line_size,
                             &Characterizer::fetch_sizes, &Characterizer::l2_sizes, &Characterizer::bandwidths};
  for (std::size_t i = 0; i < steps.size(); ++i) {
    progress("characterizing", i, steps.size());
    (characterizer.*steps.at(i))();
  }
  return characterizer.found();
}

}  // namespace cacheprobe::run
