#include "characterize/experiments.h"

#include "latency/shape.h"
#include "measure/timing.h"
#include "plan/checksum.h"
#include "plan/occupancy.h"
#include "support/memo.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

void check_sum(const Point& point, const ChecksumRun& run) {
  if (run.sum != ChecksumCalculator().expected(point, run.buffers))
    throw std::runtime_error("a kernel's checksum is not the host's");
}

}  // namespace

Job Experiments::prepare(const std::string& launch, const std::string& stream, std::uint64_t carveout, bool twin) {
  const Config config =
      parse_config(formatted("launch = {{ {} }}\nstream = [{{ {} }}]", launch, stream), "characterize");
  Point& point = points_.emplace_back(make_plan(config, target_).points.at(0).point);
  point.launch.carveout = carveout;
  const auto& [first_point, kernels] = remembered(kernels_, generate_kernel(point, twin).name, [&] {
    auto set = std::make_unique<KernelSet>(std::vector<const Point*>{&point}, twin);
    set->compile(toolchain_);
    set->audit(toolchain_);
    return std::pair<const Point*, std::unique_ptr<KernelSet>>(&point, std::move(set));
  });
  const KernelSet::Entry& entry = kernels->of(*first_point);
  set_resident_blocks(point, resident_blocks(point, entry.registers));
  if (!entry.program->error.empty()) throw CompileError(entry.program->error);
  if (entry.audit.verdict == Verdict::unchecked) throw Unavailable("the SASS cannot be audited: " + entry.audit.reason);
  if (entry.audit.verdict != Verdict::ok) throw std::runtime_error(entry.audit.reason);
  Job job = kernels->job(*first_point).value();
  job.point = &point;
  job.turns = twin_turns(point);
  return job;
}

double Experiments::timed(const char* metric, const std::string& launch, const std::string& stream,
                          std::uint64_t carveout) {
  const Job job = prepare(launch, stream, carveout, false);
  check_sum(*job.point, bench_.checksum(job));
  const Metrics metrics = Timer(bench_).measure(job);
  if (const Metric* found = metrics.find(metric)) return found->value;
  throw std::runtime_error(formatted("no {}: {}", metric, metrics.absent.at(metric)));
}

ptx::Timings Experiments::twin_timings(const std::string& launch, const std::string& stream, bool primed) {
  const Job job = prepare(launch, stream, 0, true);
  const TwinRun run = undisturbed_twin(bench_, job, primed);
  check_sum(*job.point, run.checksum);
  return run.streams.at(0);
}

}  // namespace cacheprobe
