// Runs the small configs that characterize() picks.
#include "core/support/text.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/latency/shape.h"
#include "experiment/streams/occupancy.h"
#include "measuring/timing.h"
#include "run/characterize/characterize.h"

namespace cacheprobe::run {
namespace {

void check_sum(const Point& point, const experiment::ChecksumRun& run) {
  if (run.sum != experiment::ChecksumCalculator().expected(point, run.buffers))
    throw std::runtime_error("a kernel's checksum is not the host's");
}

}  // namespace

StreamLaunch Experiments::prepare(const std::string& launch, const std::string& stream, std::uint64_t carveout,
                                  KernelSet& kernels) {
  const Config config =
      experiment::parse_config(formatted("launch = {{ {} }}\nstream = [{{ {} }}]", launch, stream), "characterize");
  Point point = experiment::make_plan(config, target_).points.at(0).point;
  point.launch.carveout = carveout;
  const KernelSet::Entry& entry = kernels.entry_for(point);
  kernels.compile(toolchain_);
  kernels.audit(toolchain_);
  experiment::set_resident_blocks(point, experiment::resident_blocks(point, entry.registers));
  const experiment::CompiledKernel code = entry.compiled();
  if (entry.audit.verdict == Verdict::unchecked) throw Unavailable("the SASS cannot be audited: " + entry.audit.reason);
  if (entry.audit.verdict != Verdict::ok) throw std::runtime_error(entry.audit.reason);
  return {gpu_, point, code, {.turns = experiment::probe_turns(point)}};
}

double Experiments::timed(const char* metric, const std::string& launch, const std::string& stream,
                          std::uint64_t carveout) {
  const StreamLaunch work = prepare(launch, stream, carveout, kernels_);
  check_sum(work.point(), gpu_.checksum(work));
  const Metrics metrics = measuring::Timer(gpu_.executor()).measure(work);
  if (const Metric* found = metrics.find(metric)) return found->value;
  throw std::runtime_error(formatted("no {}: {}", metric, metrics.absent.at(metric)));
}

ptx::Timings Experiments::probe_timings(const std::string& launch, const std::string& stream, bool primed) {
  const StreamLaunch work = prepare(launch, stream, 0, probes_);
  const experiment::ProbeRun run = probe_runner_.run(work, primed);
  check_sum(work.point(), run.checksum);
  return run.streams.at(0);
}

}  // namespace cacheprobe::run
