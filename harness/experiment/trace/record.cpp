#include "experiment/trace/record.h"

#include <algorithm>

#include "core/support/error.h"
#include "experiment/trace/instrument.h"

namespace cacheprobe::experiment {
namespace {

std::vector<std::uint64_t> download_words(const cuda::DeviceMemory& memory, std::uint64_t first, std::uint64_t count) {
  std::vector<std::uint64_t> words(static_cast<std::size_t>(count));
  CACHEPROBE_CUDA(cuMemcpyDtoH, words.data(), cuda::device_pointer(memory.address() + 8 * first), 8 * words.size());
  return words;
}

// The last request that starts within the capacity may end beyond it, and nothing is written after that.
void drop_unwritten_words(std::vector<std::uint64_t>& log, std::uint64_t capacity) {
  std::size_t end = 0;
  while (end < log.size() && end < capacity) end += 1 + RequestHeader::of(log[end]).lines;
  log.resize(std::min(end, log.size()));
}

}  // namespace

Trace record_trace(KernelGpu& gpu, const KernelLaunch& launch, std::uint64_t capacity) {
  const KernelPoint& point = *launch.point();
  if (const std::string reason = why_untraceable(point); !reason.empty()) throw Unavailable(reason);
  const std::vector<PlannedSite> sites = plan_sites(*point.source);
  const TraceLayout layout{.sites = sites.size(), .capacity = capacity};
  const cuda::DeviceMemory memory = memory_for("the trace", 8 * layout.words());
  cuda::upload(memory.address(), std::string(static_cast<std::size_t>(8 * layout.log_word()), '\0'));
  const auto copy =
      std::make_shared<const Variant>(instrumented_variant(*point.source, sites, layout, memory.address()));
  const CrossCheck output = gpu.check_output(KernelLaunch(gpu, launch.point(), copy, launch.facts()));
  if (output.outcome == Outcome::fail) throw Unavailable("the instrumented copy is not faithful: " + output.reason);

  const std::vector<std::uint64_t> counts = download_words(memory, 0, layout.log_word());
  if (counts.front() == 0) throw Unavailable("the instrumented copy recorded no access to global memory");
  Trace trace{.launch = traced_launch(point)};
  for (std::size_t i = 0; i < sites.size(); ++i) {
    TraceSite& site = trace.sites.emplace_back(sites[i].site);
    site.sectors = counts[static_cast<std::size_t>(TraceLayout::sectors_word(i))];
    if (site.sectors > 0 && !sites[i].doubt.empty())
      throw Unavailable(sites[i].doubt + ", so the PTX does not tell what the machine code asks for");
  }
  trace.log = download_words(memory, layout.log_word(), std::min(counts.front(), layout.words() - layout.log_word()));
  drop_unwritten_words(trace.log, capacity);
  return trace;
}

}  // namespace cacheprobe::experiment
