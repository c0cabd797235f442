#include "run/tune/stream_timer.h"

#include "core/support/error.h"
#include "core/support/names.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/occupancy.h"
#include "experiment/streams/stream_gpu.h"
#include "measuring/timing.h"

namespace cacheprobe::run {
namespace {

Point with_policies(Point point, const Assignment& policies) {
  for (Stream& stream : point.streams) {
    stream.access.policy = policies.at(stream.index);
    point.set_param(stream.name + ".policy", stream.access.policy.name());
  }
  return point;
}

}  // namespace

std::vector<TunableAccess> tunable_streams(const Point& point) {
  std::vector<TunableAccess> accesses;
  accesses.reserve(point.streams.size());
  for (const Stream& stream : point.streams) {
    accesses.push_back({.name = stream.name,
                        .own = {stream.access.policy.modifiers},
                        .legal = legal_policies(stream.access, point.target->arch, point.writes_to(stream)),
                        .op = stream.access.op,
                        .buffer_bytes = stream.addresses.size,
                        .executions = stream.addresses.accesses});
  }
  return accesses;
}

StreamTimer::StreamTimer(StreamGpu& gpu, Point point, const Toolchain& toolchain, Progress progress)
    : GpuCandidateTimer(gpu.executor(), std::move(progress)),
      gpu_(gpu),
      point_(std::move(point)),
      toolchain_(toolchain),
      baseline_(
          transformed(point_.streams, [](const Stream& stream) { return Policy{stream.access.policy.modifiers}; })),
      digester_(gpu.executor().gpu().target) {
  const measuring::Launchable* own = launches_for({baseline_}).front();
  const KernelAudit& audit = kernels_.entry_for(with_policies(point_, baseline_)).audit;
  if (audit.verdict == Verdict::unchecked) throw Unavailable("tune needs the SASS audit: " + audit.reason);
  if (own == nullptr) throw std::runtime_error("the kernel to be tuned fails its audit: " + audit.reason);
  if (!calibrate(*own)) throw InputError(measuring::too_short_reason);
}

StreamTimer::Launches StreamTimer::launches_for(const std::vector<Assignment>& candidates) {
  const bool is_own_kernel = launches_.empty();  // It is timed even if ptxas drops a modifier that the user typed.
  for (const Assignment& policies : candidates) kernels_.entry_for(with_policies(point_, policies));
  report_progress("compiling");
  kernels_.compile(toolchain_);
  kernels_.audit(toolchain_);
  Launches launches;
  for (const Assignment& policies : candidates) {
    Point point = with_policies(point_, policies);
    const KernelSet::Entry& entry = kernels_.entry_for(point);
    const Verdict verdict = entry.audit.verdict;
    std::optional<StreamLaunch>& launch = launches_[entry.kernel.name];
    if (!launch && (verdict == Verdict::ok || (is_own_kernel && verdict == Verdict::modifier_lost))) {
      // Another policy can take more registers. In waves it would read less at a time, and win for that alone.
      experiment::set_resident_blocks(point, experiment::resident_blocks(point, entry.registers));
      launch.emplace(gpu_, point, entry.compiled());
    }
    launches.push_back(launch ? &*launch : nullptr);
  }
  return launches;
}

const StreamLaunch& StreamTimer::launch_of(const Assignment& policies) {
  return launches_.at(kernels_.entry_for(with_policies(point_, policies)).kernel.name).value();
}

Point StreamTimer::point_with(const Assignment& policies) { return launch_of(policies).point(); }

// The sum of all that it loads, and then each buffer that it stores to.
std::vector<measuring::Digest> StreamTimer::output_of(const Assignment& policies) {
  const StreamLaunch& launch = launch_of(policies);
  gpu_.select(launch);
  std::vector<cuda::DeviceRange> stored;
  for (const Stream& stream : point_.streams) {
    if (!stream.changes_data()) continue;
    const cuda::DeviceRange& range = stored.emplace_back(
        cuda::DeviceRange{gpu_.places().at(stream.index).buffer,
                          static_cast<std::size_t>(stream.addresses.offset + stream.addresses.size)});
    CACHEPROBE_CUDA(cuMemsetD8, cuda::device_pointer(range.address), 0, range.bytes);
  }
  std::vector<measuring::Digest> output{{gpu_.checksum(launch).sum, 0}};
  for (const cuda::DeviceRange& range : stored) output.push_back(digester_.of(range));
  return output;
}

CrossCheck StreamTimer::check_output(const Assignment& candidate) {
  const auto not_compared = [](const std::string& reason) {
    return CrossCheck{"output", Outcome::not_applicable, reason};
  };
  if (point_.rewrites_its_loads())
    return not_compared("the kernel stores to what it loads, so its output depends on the order of its threads");
  if (point_.any([](const Stream& stream) { return stream.access.op == Op::discard; }))
    return not_compared("what the kernel discards is undefined");
  if (point_.reads() && !experiment::no_checksum_reason(point_).empty())
    return not_compared(experiment::no_checksum_reason(point_));
  if (!baseline_output_) baseline_output_ = output_of(baseline_);
  if (output_of(candidate) == *baseline_output_) return {"output", Outcome::pass, ""};
  if (launch_of(candidate).point().launch.blocks != launch_of(baseline_).point().launch.blocks)
    return not_compared(R"("fill" gives it other blocks than the baseline, so it does other work)");
  // Stores to one address race, and the same one can win by chance.
  for (int tries = 0; tries < 4; ++tries) {
    if (output_of(baseline_) != *baseline_output_)
      return not_compared("the baseline's output differs from one launch to the next");
  }
  return {"output", Outcome::fail, "its output differs from the baseline's"};
}

}  // namespace cacheprobe::run
