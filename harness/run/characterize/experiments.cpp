#include "run/characterize/experiments.h"

#include "core/support/memo.h"
#include "core/support/text.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/latency/shape.h"
#include "experiment/streams/occupancy.h"
#include "measuring/timing.h"

namespace cacheprobe::run {
namespace {

void check_sum(const experiment::Point& point, const measuring::ChecksumRun& run) {
  if (run.sum != experiment::ChecksumCalculator().expected(point, run.buffers))
    throw std::runtime_error("a kernel's checksum is not the host's");
}

}  // namespace

measuring::Job Experiments::prepare(const std::string& launch, const std::string& stream, std::uint64_t carveout,
                                    bool probe) {
  const experiment::Config config =
      experiment::parse_config(formatted("launch = {{ {} }}\nstream = [{{ {} }}]", launch, stream), "characterize");
  experiment::Point& point = points_.emplace_back(experiment::make_plan(config, target_).points.at(0).point);
  point.launch.carveout = carveout;
  const auto& [first_point, kernels] = remembered(kernels_, experiment::generate_kernel(point, probe).name, [&] {
    auto set = std::make_unique<KernelSet>(std::vector<const experiment::Point*>{&point}, probe);
    set->compile(toolchain_);
    set->audit(toolchain_);
    return std::pair<const experiment::Point*, std::unique_ptr<KernelSet>>(&point, std::move(set));
  });
  const KernelSet::Entry& entry = kernels->of(*first_point);
  experiment::set_resident_blocks(point, experiment::resident_blocks(point, entry.registers));
  if (!entry.program->error.empty()) throw cuda::CompileError(entry.program->error);
  if (entry.audit.verdict == Verdict::unchecked) throw Unavailable("the SASS cannot be audited: " + entry.audit.reason);
  if (entry.audit.verdict != Verdict::ok) throw std::runtime_error(entry.audit.reason);
  measuring::Job job = kernels->job(*first_point).value();
  job.point = &point;
  job.turns = experiment::probe_turns(point);
  return job;
}

double Experiments::timed(const char* metric, const std::string& launch, const std::string& stream,
                          std::uint64_t carveout) {
  const measuring::Job job = prepare(launch, stream, carveout, false);
  check_sum(*job.point, executor_.checksum(job));
  const Metrics metrics = measuring::Timer(executor_).measure(job);
  if (const Metric* found = metrics.find(metric)) return found->value;
  throw std::runtime_error(formatted("no {}: {}", metric, metrics.absent.at(metric)));
}

ptx::Timings Experiments::probe_timings(const std::string& launch, const std::string& stream, bool primed) {
  const measuring::Job job = prepare(launch, stream, 0, true);
  const measuring::ProbeRun run = measuring::undisturbed_probe(executor_, job, primed);
  check_sum(*job.point, run.checksum);
  return run.streams.at(0);
}

}  // namespace cacheprobe::run
