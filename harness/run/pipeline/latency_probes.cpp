#include "run/pipeline/latency_probes.h"

#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::run {

LatencyProbes::LatencyProbes(const std::vector<const experiment::Point*>& points, const Toolchain& toolchain)
    : kernels_(with_calibration(points), true) {
  kernels_.compile(toolchain);
  kernels_.audit(toolchain);
}

LatencyProbes::Shape& LatencyProbes::shape_of(const experiment::Point& point, const experiment::Stream& stream) {
  experiment::CalibrationPoints points = experiment::calibration_points(stream, point);
  const ShapeKey key{stream.access.type.name, points.l1.streams[0].addresses.stride, points.l1.launch.blocks,
                     point.launch.threads,    experiment::probe_turns(point),        stream.access.op};
  return shapes_.try_emplace(key, Shape{std::move(points), {}}).first->second;
}

std::vector<const experiment::Point*> LatencyProbes::with_calibration(
    const std::vector<const experiment::Point*>& points) {
  std::vector<const experiment::Point*> all = points;
  for (const experiment::Point* point : points) {
    for (const experiment::Stream& stream : point->streams) {
      if (!stream.loads()) continue;
      const experiment::CalibrationPoints& known = shape_of(*point, stream).points;
      all.insert(all.end(), {&known.l1, &known.beyond_l1});
    }
  }
  return all;
}

// A modifier that the probe has lost, the measured kernel has lost too, and its own audit says so.
measuring::Job LatencyProbes::probe_job(const experiment::Point& point, std::uint64_t turns) const {
  const KernelSet::Entry& entry = kernels_.of(point);
  std::optional<measuring::Job> job = kernels_.job(point);
  if (!job) throw cuda::CompileError(entry.program->error);
  if (entry.audit.verdict != Verdict::ok && entry.audit.verdict != Verdict::modifier_lost) {
    throw Unavailable(
        formatted("the latency probe's audit says {}: {}", name_of(entry.audit.verdict), entry.audit.reason));
  }
  job->turns = turns;
  return *job;
}

experiment::Calibration LatencyProbes::calibrate(measuring::Executor& executor, const experiment::Point& point,
                                                 const experiment::Stream& stream) {
  Shape& shape = shape_of(point, stream);
  if (!shape.calibration) {
    const auto timings = [&](const experiment::Point& known, bool primed) {
      return measuring::undisturbed_probe(executor, probe_job(known, experiment::probe_turns(point)), primed)
          .streams.at(0);
    };
    const ptx::Timings l1 = timings(shape.points.l1, false);
    const ptx::Timings l2 = timings(shape.points.beyond_l1, true);
    shape.calibration = {experiment::Boundary(l1, l2),
                         experiment::Boundary(l2, timings(shape.points.beyond_l1, false))};
  }
  return *shape.calibration;
}

experiment::ProbeResult LatencyProbes::run(measuring::Executor& executor, const measuring::Job& measured,
                                           const std::vector<experiment::Traffic>& planned,
                                           const HostChecksum& host_sum) try {
  constexpr std::size_t most_launches = 5;
  constexpr double budget_us = 50'000;
  const experiment::Point& point = *measured.point;
  measuring::Job probe = probe_job(point, experiment::probe_turns(point));
  const std::uint64_t resident = executor.resident_blocks(probe);
  experiment::Point& launched = launched_.emplace_back(point);
  launched.launch.blocks = experiment::probe_blocks(point, resident);
  launched.launch.resident_blocks = resident;
  probe.point = &launched;
  const auto share_in_a_wave = [&](const experiment::Launch& launch) {
    return static_cast<double>(launch.blocks_in_a_wave(*point.target)) / static_cast<double>(launch.blocks);
  };
  experiment::ProbeReadings readings{{}, {}, share_in_a_wave(launched.launch) != share_in_a_wave(point.launch)};
  for (const experiment::Stream& stream : point.streams)
    readings.calibrations.push_back(stream.loads() ? calibrate(executor, point, stream) : experiment::Calibration());

  const bool rewrites = point.rewrites_its_loads();
  experiment::ProbeResult result;
  for (double spent_us = 0; readings.launches.size() < most_launches && spent_us < budget_us;) {
    measuring::ProbeRun run = measuring::undisturbed_probe(executor, probe, false);
    spent_us += run.microseconds;
    if (!rewrites && run.checksum.sum != host_sum(run.checksum))
      result.disagreement = "the latency probe's checksum is not the host's";
    for (std::size_t i = 0; i < planned.size(); ++i) {
      const double timed = experiment::total_sectors(run.streams[i]);
      const auto sectors = static_cast<double>(planned[i].sectors);
      // A probe takes the lanes of a chase one by one, even where two are in one sector.
      const auto lanes = static_cast<double>(planned[i].requested_bytes) / point.streams[i].access.type.bytes();
      if (!point.streams[i].loads() || timed == sectors) continue;
      if (point.streams[i].chases() && timed == lanes)
        throw Unavailable("timing cannot follow a chase whose threads share sectors");
      result.disagreement = formatted("the latency probe timed {} sectors of stream {} where the plan has {}",
                                      count_text(timed), point.streams[i].name, count_text(sectors));
    }
    readings.launches.push_back(std::move(run.streams));
  }
  if (result.disagreement.empty()) result.metrics = experiment::latency_metrics(point, readings);
  return result;
} catch (const Unavailable& error) {
  return {{}, error.what(), ""};
}

}  // namespace cacheprobe::run
