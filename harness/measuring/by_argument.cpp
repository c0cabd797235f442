#include "measuring/by_argument.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

#include "core/result/parts.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "measuring/by_load.h"

namespace cacheprobe::measuring {
namespace {

// Each costs about ten launches.
constexpr std::size_t most_windows_of_a_kernel = 128;

// By this share, two counts of the same sectors can differ.
constexpr double sector_count_noise = 0.005;

// The memory that is read, in rising order. Arguments that are the same memory are one, under the first one's name.
std::vector<PointerArgument> distinct_read_memory(const KernelReads& reads) {
  std::vector<PointerArgument> buffers;
  for (const PointerArgument& argument : reads.arguments) {
    if (argument.range.bytes() == 0 || (reads.untraced.empty() && argument.l1_sectors == 0)) continue;
    const auto same = std::ranges::find(buffers, argument.range, &PointerArgument::range);
    if (same == buffers.end()) {
      buffers.push_back(argument);
    } else {
      same->l1_sectors += argument.l1_sectors;
    }
  }
  std::ranges::sort(buffers, {}, [](const PointerArgument& buffer) { return buffer.range.begin; });
  return buffers;
}

// Whether more windows over a buffer could add next to nothing to what `metrics` have of it.
bool is_fully_counted(const Metrics& metrics, double most_untagged, std::optional<double> asked) {
  constexpr double negligible = 0.001;
  const Metric* reads = metrics.find("l2_read_sectors");
  if (reads == nullptr) return false;
  return most_untagged <= negligible * reads->min.value() || (asked && reads->min >= (1 - negligible) * *asked);
}

// A captured buffer may reach far beyond its tensor, and most kernels read on from its start. So the windows within
// what its loads ask for are counted first, and the others only if some of its reads may then be missing.
std::vector<Metrics> count_in_windows(const std::vector<PointerArgument>& buffers, bool are_traced,
                                      const WindowCounter& counter) {
  const std::vector<AddressRange> ranges = transformed(buffers, &PointerArgument::range);
  const std::vector<BufferWindow> all = counter.windows_over(ranges);
  std::vector<BufferWindow> windows;
  std::vector<ClassSamples> samples;
  const auto count_over = [&](const std::vector<AddressRange>& parts) {
    std::vector<AddressRange> wanted(samples.empty() ? 1 : 0);
    for (const BufferWindow& window : all) {
      const auto is_under_it = [&](const AddressRange& part) { return part.overlaps(window.range); };
      if (std::ranges::none_of(parts, is_under_it) || contains(windows, window)) continue;
      windows.push_back(window);
      wanted.push_back(window.range);
    }
    if (windows.size() > most_windows_of_a_kernel) {
      throw std::runtime_error(formatted("the kernel's buffers need {} access policy windows, and the limit is {}",
                                         windows.size(), most_windows_of_a_kernel));
    }
    if (wanted.empty()) return;
    for (ClassSamples& each : counter.count(wanted)) samples.push_back(std::move(each));
  };
  count_over(transformed(buffers, [](const PointerArgument& buffer) {
    const std::uint64_t asked = static_cast<std::uint64_t>(std::max(1.0, buffer.l1_sectors)) * sector_bytes;
    return AddressRange{buffer.range.begin, std::min(buffer.range.end, buffer.range.begin + asked)};
  }));
  const std::vector<Metrics> so_far = by_window(ranges, windows, samples);
  const double most_untagged = most_untagged_sectors(samples);
  std::vector<AddressRange> unsure;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (!is_fully_counted(so_far[i], most_untagged, are_traced ? std::optional(buffers[i].l1_sectors) : std::nullopt))
      unsure.push_back(ranges[i]);
  }
  count_over(unsure);
  return by_window(ranges, windows, samples);
}

// Whether the buffer is read more often than its own loads can explain.
bool has_reads_of_others(const PointerArgument& buffer, const Metrics& metrics) {
  const Metric* reads = metrics.find("l2_read_sectors");
  return reads != nullptr && reads->min.value() > buffer.l1_sectors * (1 + sector_count_noise);
}

// A buffer's reads at L2 are the L1 misses of its loads, if those stay within it. In one allocation they need not, as
// with interleaved views of a tensor. All that is sure then is that the other buffers' loads missed no more than they
// asked for.
void add_l1_hit_rate(std::size_t own, const std::vector<PointerArgument>& buffers, std::vector<Metrics>& metrics) {
  const Metric* reads = metrics[own].find("l2_read_sectors");
  if (reads == nullptr) {
    metrics[own].absent["l1_hit_rate"] = metrics[own].absent.at("l2_read_sectors");
    return;
  }
  const double asked = buffers[own].l1_sectors;
  double least = 0;
  double most = 0;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].allocation != buffers[own].allocation) continue;
    const Metric* counted = metrics[i].find("l2_read_sectors");
    least += (counted != nullptr ? counted->min.value() : 0) - (i == own ? 0 : buffers[i].l1_sectors);
    most += counted != nullptr ? counted->max.value() : asked;
  }
  const auto rate_with = [&](double misses) { return 1 - std::clamp(misses / asked, 0.0, 1.0); };
  const double low = rate_with(most);
  const double high = rate_with(least);
  const double value = std::min(std::max(rate_with(reads->value), low), high);
  constexpr double widest = 0.2;
  if (high - low <= widest) {
    metrics[own].values["l1_hit_rate"] = {
        .value = value, .source = Source::counter, .uncertainty = std::max(value - low, high - value)};
  } else if (rate_with(reads->min.value()) - rate_with(reads->max.value()) > widest) {
    metrics[own].absent["l1_hit_rate"] = "its reads at L2 are too uncertain to tell how many hit L1";
  } else {
    metrics[own].absent["l1_hit_rate"] =
        "it shares an allocation with another buffer that is read, and the loads of each may reach into the other";
  }
}

// Why the sectors of the loads cannot be set against the reads at L2; empty if they can.
std::string why_no_l1_rates(const KernelReads& reads, const Metrics& whole) {
  if (!reads.untraced.empty()) return reads.untraced;
  double sectors = 0;
  for (const PointerArgument& argument : reads.arguments) sectors += argument.l1_sectors;
  const Metric* counted = whole.find("l1_sectors");
  if (counted != nullptr && std::abs(counted->value - sectors) <= sector_count_noise * sectors + counted->uncertainty)
    return "";
  return "the sectors that L1 counts are not those of the loads through the kernel's arguments";
}

std::vector<Metrics> metrics_of_memory(const std::vector<PointerArgument>& buffers, const KernelReads& reads,
                                       const Metrics& whole, const WindowCounter& counter) try {
  std::vector<Metrics> metrics = count_in_windows(buffers, reads.untraced.empty(), counter);
  withhold_hits_of_prefetches(whole, metrics);
  std::vector<std::uint64_t> mixed;  // Allocations in which the pointers do not mark off what each one's loads read.
  for (std::size_t i = 0; i < buffers.size() && reads.untraced.empty(); ++i) {
    if (has_reads_of_others(buffers[i], metrics[i])) mixed.push_back(buffers[i].allocation);
  }
  const std::string no_l1_rates = why_no_l1_rates(reads, whole);
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (contains(mixed, buffers[i].allocation)) {
      metrics[i] = uncounted_load({},
                                  "its allocation is read in other places than its pointers suggest, as with "
                                  "interleaved views of one tensor");
    } else if (no_l1_rates.empty()) {
      add_l1_hit_rate(i, buffers, metrics);
    } else {
      metrics[i].absent["l1_hit_rate"] = no_l1_rates;
    }
  }
  return metrics;
} catch (const std::runtime_error& error) {
  return {buffers.size(), uncounted_load({}, error.what())};
}

}  // namespace

std::vector<Metrics> by_argument(const KernelReads& reads, const Metrics& whole, const WindowCounter& counter) {
  const std::vector<PointerArgument> buffers = distinct_read_memory(reads);
  std::vector<Metrics> all(reads.arguments.size());
  if (buffers.empty()) return all;
  const std::vector<Metrics> counted = metrics_of_memory(buffers, reads, whole, counter);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const PointerArgument& argument = reads.arguments[i];
    const auto buffer = std::ranges::find(buffers, argument.range, &PointerArgument::range);
    if (buffer == buffers.end() || (reads.untraced.empty() && argument.l1_sectors == 0)) continue;
    if (buffer->name != argument.name) {
      all[i] = uncounted_load({}, formatted("{} {}, which has the figures of both", same_memory_reason, buffer->name));
      continue;
    }
    all[i] = counted[static_cast<std::size_t>(buffer - buffers.begin())];
    // In a result these two are the spread of identical launches. The uncertainty reaches to both bounds.
    for (auto& entry : all[i].values) entry.second.min = entry.second.max = std::nullopt;
    if (reads.untraced.empty()) {
      all[i].merge({{{"l1_sectors", {buffer->l1_sectors, Source::counter}}}, {}});
    } else {
      all[i].absent["l1_sectors"] = reads.untraced;
    }
  }
  return all;
}

}  // namespace cacheprobe::measuring
