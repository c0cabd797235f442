#include "run/tune/gpu_timer.h"

#include "core/support/clock.h"
#include "core/support/statistics.h"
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

std::vector<TunableAccess> tunable_accesses(const Point& point) {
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

GpuCandidateTimer::GpuCandidateTimer(StreamGpu& gpu, Point point, const Toolchain& toolchain, Progress progress)
    : gpu_(gpu), point_(std::move(point)), toolchain_(toolchain), progress_(std::move(progress)) {
  Assignment baseline;
  for (const Stream& stream : point_.streams) baseline.push_back({stream.access.policy.modifiers});
  const StreamLaunch* own = launches_for({baseline}).front();
  const KernelAudit& audit = kernels_.entry_for(with_policies(point_, baseline)).audit;
  if (audit.verdict == Verdict::unchecked) throw Unavailable("tune needs the SASS audit: " + audit.reason);
  if (own == nullptr) throw std::runtime_error("the kernel to be tuned fails its audit: " + audit.reason);
  if (measuring::Timer(gpu_.executor()).measure(*own).find("time_us") == nullptr)
    throw InputError(measuring::too_short_reason);
  std::vector<double> idle(11);
  for (double& sample : idle) sample = gpu_.executor().time({own, measuring::Extent::nothing}).microseconds;
  overhead_us_ = median(idle);
}

std::vector<const StreamLaunch*> GpuCandidateTimer::launches_for(const std::vector<Assignment>& candidates) {
  const bool is_own_kernel = launches_.empty();  // It is timed even if ptxas drops a modifier that the user typed.
  for (const Assignment& policies : candidates) kernels_.entry_for(with_policies(point_, policies));
  progress_("compiling", 0, 0);
  kernels_.compile(toolchain_);
  kernels_.audit(toolchain_);
  std::vector<const StreamLaunch*> launches;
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

std::vector<std::vector<double>> GpuCandidateTimer::time(const std::vector<Assignment>& candidates,
                                                         std::size_t repeats) {
  const std::vector<const StreamLaunch*> launches = launches_for(candidates);
  std::vector<std::vector<double>> times(launches.size());
  for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
    // Each repeat starts one candidate further on, so that none always follows the same one.
    for (std::size_t place = 0; place < launches.size(); ++place) {
      const std::size_t i = (place + repeat) % launches.size();
      if (launches[i] == nullptr) continue;
      progress_("timing", repeat * launches.size() + place, repeats * launches.size());
      const auto time_us = [&](measuring::Extent extent) {
        return gpu_.executor().time({launches[i], extent}).microseconds;
      };
      const double before = point_.launch.warmup > 0 ? time_us(measuring::Extent::warmup) : overhead_us_;
      times[i].push_back(std::max(timer_resolution_us, time_us(measuring::Extent::whole) - before));
    }
  }
  return times;
}

Point GpuCandidateTimer::point_with(const Assignment& policies) { return launches_for({policies}).front()->point(); }

bool GpuCandidateTimer::out_of_time() const { return seconds_since(started_) > 18; }

}  // namespace cacheprobe::run
