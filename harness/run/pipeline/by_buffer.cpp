#include "run/pipeline/by_buffer.h"

#include "core/support/names.h"
#include "core/support/text.h"
#include "cuda/launch_hook.h"
#include "measuring/bulk_reads.h"
#include "measuring/by_load.h"
#include "measuring/gpu_windows.h"

namespace cacheprobe::run {

std::optional<measuring::KernelReads> reads_for_windows(const experiment::KernelPoint& point,
                                                        const std::vector<Metrics>& by_access) {
  const experiment::KernelSource& source = *point.source;
  const std::vector<experiment::BufferArgument>& buffers = point.arguments.buffers;
  measuring::KernelReads reads{.arguments = {}, .untraced = source.unseen};
  for (const experiment::BufferArgument& buffer : buffers) reads.arguments.push_back({.name = buffer.argument.label()});
  bool needs_windows = source.cubin.has_value();
  for (std::size_t i = 0; i < source.accesses.size(); ++i) {
    const experiment::KernelAccess& access = source.accesses[i];
    const Metric* sectors = by_access.at(i).find("l1_sectors");
    const bool is_uncounted =
        access.loads() ? sectors == nullptr : contains(std::array{"bulk", "texture", "unknown"}, access.listed.op);
    if (is_uncounted) reads.untraced = formatted("the sectors of {} were not counted", point.label(i));
    if (!access.loads() || sectors == nullptr || sectors->value == 0) continue;
    if (access.listed.argument.label().empty()) {
      reads.untraced = formatted("{} may be to any buffer", point.label(i));
      needs_windows = true;
    }
    for (std::size_t k = 0; k < buffers.size(); ++k) {
      if (buffers[k].argument.id() == access.listed.argument.id()) reads.arguments[k].l1_sectors += sectors->value;
    }
  }
  return needs_windows ? std::optional(reads) : std::nullopt;
}

std::vector<Metrics> buffers_of_bulk_copies(const experiment::KernelPoint& point, const std::vector<Metrics>& by_access,
                                            const std::string& otherwise) {
  const std::vector<experiment::KernelAccess>& accesses = point.source->accesses;
  const std::vector<experiment::BufferArgument>& buffers = point.arguments.buffers;
  if (std::ranges::none_of(accesses, &experiment::KernelAccess::reads_in_bulk)) return {};
  if (by_access.empty()) return {buffers.size(), measuring::uncounted_load({}, otherwise)};
  // A tensor map starts with its data's address, so a capture has a buffer at the map's place among the parameters.
  const std::vector<std::string> ids = transformed(buffers, [](const auto& buffer) { return buffer.argument.id(); });
  std::vector<std::vector<const Metrics*>> reads(buffers.size());
  std::vector<bool> has_copies(buffers.size());
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    const experiment::KernelAccess& access = accesses[i];
    if (!access.loads() && !access.reads_in_bulk()) continue;
    const auto k = static_cast<std::size_t>(std::ranges::find(ids, access.listed.argument.id()) - ids.begin());
    if (k < buffers.size()) {
      reads[k].push_back(&by_access.at(i));
      has_copies[k] = has_copies[k] || access.reads_in_bulk();
      continue;
    }
    const Metric* sectors = by_access.at(i).find("l2_read_sectors");
    const bool is_of_a_variable = access.listed.argument.name.starts_with('&');
    if (access.reads_in_bulk() && !is_of_a_variable && (sectors == nullptr || sectors->value > 0))
      return {buffers.size(), measuring::uncounted_load({}, formatted("{} may be to any buffer", point.label(i)))};
  }
  std::vector<Metrics> metrics(buffers.size());
  for (std::size_t k = 0; k < buffers.size(); ++k) {
    if (has_copies[k]) metrics[k] = measuring::sum_of_loads(reads[k]);
  }
  return metrics;
}

std::vector<Metrics> count_by_buffer(experiment::KernelGpu& gpu, const experiment::KernelLaunch& launch,
                                     const std::vector<Metrics>& by_access, const Metrics& whole,
                                     const Progress& progress) {
  std::optional<measuring::KernelReads> reads = reads_for_windows(*launch.point(), by_access);
  if (!reads) return buffers_of_bulk_copies(*launch.point(), by_access);
  const std::vector<measuring::AddressRange> ranges = gpu.buffer_ranges();
  for (std::size_t i = 0; i < reads->arguments.size(); ++i) {
    reads->arguments[i].range = ranges.at(i);
    // Buffers whose allocation the driver does not know count as being in one.
    reads->arguments[i].allocation = cuda::end_of_allocation(ranges[i].begin).value_or(0);
    // A replay maps neighbouring allocations as one.
    if (const auto& capture = launch.point()->capture) {
      const std::uint64_t address = captured_range(*capture, launch.point()->arguments.buffers.at(i)).begin;
      reads->arguments[i].allocation = capture->memory_of(address)->address;
    }
  }
  measuring::GpuExecutor& executor = gpu.executor();
  const auto windows_over = [&](const std::vector<measuring::AddressRange>& buffers) {
    if (const std::string reason = measuring::no_class_counters(executor); !reason.empty()) throw Unavailable(reason);
    if (launch.point()->has_window())
      throw Unavailable("the launch has an access policy window of its own, and can have no second one to count with");
    return measuring::windows_on(executor.gpu(), buffers, reads->untraced.empty());
  };
  const auto count = [&](const std::vector<measuring::AddressRange>& windows) {
    const auto launches = transformed(windows, [&](const measuring::AddressRange& window) {
      return window.bytes() > 0 ? launch.with_window(window) : launch;
    });
    return measuring::count_by_class(
        executor, transformed(launches, [](const auto& each) { return measuring::PhaseOfLaunch{&each}; }), progress);
  };
  std::vector<Metrics> metrics = measuring::by_argument(*reads, whole, {.windows_over = windows_over, .count = count});
  measuring::allow_for_bulk_reads(whole, metrics);
  return metrics;
}

}  // namespace cacheprobe::run
