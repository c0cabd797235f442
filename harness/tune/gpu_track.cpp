#include "tune/gpu_track.h"

#include "measure/timing.h"
#include "support/statistics.h"
#include "support/text.h"

namespace cacheprobe {

GpuTrack::GpuTrack(Bench& bench, Point point, const Toolchain& toolchain, Progress progress)
    : bench_(bench), point_(std::move(point)), toolchain_(toolchain), progress_(std::move(progress)) {
  const Job* job = jobs_for({assignment_of(point_)}).front();
  const KernelSet::Entry& entry = kernels_.front().of(points_.front());
  if (entry.audit.verdict == Verdict::unchecked) throw Unavailable("tune needs the SASS audit: " + entry.audit.reason);
  if (job == nullptr) throw std::runtime_error("the kernel to be tuned fails its audit: " + entry.audit.reason);
  if (Timer(bench_).measure(*job).find("time_us") == nullptr) throw InputError(too_short_reason);
  std::vector<double> idle(11);
  for (double& sample : idle) sample = bench_.time({job, Extent::nothing}).microseconds;
  overhead_us_ = median(idle);
}

std::vector<const Job*> GpuTrack::jobs_for(const std::vector<Assignment>& entrants) {
  std::vector<std::string> names;
  std::vector<Point*> fresh;
  for (const Assignment& policies : entrants) {
    Point point = with_policies(point_, policies);
    names.push_back(generate_kernel(point).name);
    if (jobs_.try_emplace(names.back()).second) fresh.push_back(&points_.emplace_back(std::move(point)));
  }
  progress_("compiling", 0, 0);
  KernelSet& kernels = kernels_.emplace_back(std::vector<const Point*>(fresh.begin(), fresh.end()));
  kernels.compile(toolchain_);
  kernels.audit(toolchain_);
  for (Point* point : fresh) {
    const KernelSet::Entry& entry = kernels.of(*point);
    // Another policy can take more registers. In waves it would read less at a time, and win for that alone.
    set_resident_blocks(*point, resident_blocks(*point, entry.registers));
    const bool lost_as_typed = entry.audit.verdict == Verdict::modifier_lost && point == &points_.front();
    if (entry.audit.verdict == Verdict::ok || lost_as_typed) jobs_[entry.kernel.name] = kernels.job(*point);
  }
  std::vector<const Job*> jobs;
  jobs.reserve(names.size());
  for (const std::string& name : names) jobs.push_back(jobs_[name] ? &*jobs_[name] : nullptr);
  return jobs;
}

std::vector<std::vector<double>> GpuTrack::race(const std::vector<Assignment>& entrants, std::size_t laps) {
  const std::vector<const Job*> jobs = jobs_for(entrants);
  std::vector<std::vector<double>> times(jobs.size());
  for (std::size_t lap = 0; lap < laps; ++lap) {
    // Each lap starts one entrant further on, so that none always follows the same one.
    for (std::size_t place = 0; place < jobs.size(); ++place) {
      const std::size_t i = (place + lap) % jobs.size();
      if (jobs[i] == nullptr) continue;
      progress_("timing", lap * jobs.size() + place, laps * jobs.size());
      const double before =
          point_.launch.warmup > 0 ? bench_.time({jobs[i], Extent::warmup}).microseconds : overhead_us_;
      times[i].push_back(std::max(timer_resolution_us, bench_.time({jobs[i]}).microseconds - before));
    }
  }
  return times;
}

Point GpuTrack::point_with(const Assignment& policies) { return *jobs_for({policies}).front()->point; }

bool GpuTrack::out_of_time() const { return std::chrono::steady_clock::now() - started_ > std::chrono::seconds(18); }

}  // namespace cacheprobe
