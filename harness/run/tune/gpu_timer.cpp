#include "run/tune/gpu_timer.h"

#include "core/support/statistics.h"
#include "measuring/timing.h"

namespace cacheprobe::run {

GpuCandidateTimer::GpuCandidateTimer(measuring::Executor& executor, experiment::Point point, const Toolchain& toolchain,
                                     Progress progress)
    : executor_(executor), point_(std::move(point)), toolchain_(toolchain), progress_(std::move(progress)) {
  const measuring::Job* job = jobs_for({assignment_of(point_)}).front();
  const KernelSet::Entry& entry = kernels_.front().of(points_.front());
  if (entry.audit.verdict == Verdict::unchecked) throw Unavailable("tune needs the SASS audit: " + entry.audit.reason);
  if (job == nullptr) throw std::runtime_error("the kernel to be tuned fails its audit: " + entry.audit.reason);
  if (measuring::Timer(executor_).measure(*job).find("time_us") == nullptr)
    throw InputError(measuring::too_short_reason);
  std::vector<double> idle(11);
  for (double& sample : idle) sample = executor_.time({job, experiment::Extent::nothing}).microseconds;
  overhead_us_ = median(idle);
}

std::vector<const measuring::Job*> GpuCandidateTimer::jobs_for(const std::vector<Assignment>& candidates) {
  std::vector<std::string> names;
  std::vector<experiment::Point*> fresh;
  for (const Assignment& policies : candidates) {
    experiment::Point point = with_policies(point_, policies);
    names.push_back(experiment::generate_kernel(point).name);
    if (jobs_.try_emplace(names.back()).second) fresh.push_back(&points_.emplace_back(std::move(point)));
  }
  progress_("compiling", 0, 0);
  KernelSet& kernels = kernels_.emplace_back(std::vector<const experiment::Point*>(fresh.begin(), fresh.end()));
  kernels.compile(toolchain_);
  kernels.audit(toolchain_);
  for (experiment::Point* point : fresh) {
    const KernelSet::Entry& entry = kernels.of(*point);
    // Another policy can take more registers. In waves it would read less at a time, and win for that alone.
    experiment::set_resident_blocks(*point, experiment::resident_blocks(*point, entry.registers));
    const bool lost_as_typed = entry.audit.verdict == Verdict::modifier_lost && point == &points_.front();
    if (entry.audit.verdict == Verdict::ok || lost_as_typed) jobs_[entry.kernel.name] = kernels.job(*point);
  }
  std::vector<const measuring::Job*> jobs;
  jobs.reserve(names.size());
  for (const std::string& name : names) jobs.push_back(jobs_[name] ? &*jobs_[name] : nullptr);
  return jobs;
}

std::vector<std::vector<double>> GpuCandidateTimer::time(const std::vector<Assignment>& candidates,
                                                         std::size_t repeats) {
  const std::vector<const measuring::Job*> jobs = jobs_for(candidates);
  std::vector<std::vector<double>> times(jobs.size());
  for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
    // Each repeat starts one candidate further on, so that none always follows the same one.
    for (std::size_t place = 0; place < jobs.size(); ++place) {
      const std::size_t i = (place + repeat) % jobs.size();
      if (jobs[i] == nullptr) continue;
      progress_("timing", repeat * jobs.size() + place, repeats * jobs.size());
      const double before =
          point_.launch.warmup > 0 ? executor_.time({jobs[i], experiment::Extent::warmup}).microseconds : overhead_us_;
      times[i].push_back(std::max(timer_resolution_us, executor_.time({jobs[i]}).microseconds - before));
    }
  }
  return times;
}

experiment::Point GpuCandidateTimer::point_with(const Assignment& policies) {
  return *jobs_for({policies}).front()->point;
}

bool GpuCandidateTimer::out_of_time() const {
  return std::chrono::steady_clock::now() - started_ > std::chrono::seconds(18);
}

}  // namespace cacheprobe::run
