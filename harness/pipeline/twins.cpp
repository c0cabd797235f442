#include "pipeline/twins.h"

#include "support/text.h"

namespace cacheprobe {

Twins::Twins(const std::vector<const Point*>& points, const Toolchain& toolchain)
    : kernels_(with_calibration(points), true) {
  kernels_.compile(toolchain);
  kernels_.audit(toolchain);
}

Twins::Shape& Twins::shape_of(const Point& point, const Stream& stream) {
  CalibrationPoints points = calibration_points(stream, point);
  const ShapeKey key{stream.access.type.name, points.l1.streams[0].addresses.stride,
                     points.l1.launch.blocks, point.launch.threads,
                     twin_turns(point),       stream.access.op};
  return shapes_.try_emplace(key, Shape{std::move(points), {}}).first->second;
}

std::vector<const Point*> Twins::with_calibration(const std::vector<const Point*>& points) {
  std::vector<const Point*> all = points;
  for (const Point* point : points) {
    for (const Stream& stream : point->streams) {
      if (!stream.loads()) continue;
      const CalibrationPoints& known = shape_of(*point, stream).points;
      all.insert(all.end(), {&known.l1, &known.beyond_l1});
    }
  }
  return all;
}

// A modifier that the twin has lost, the measured kernel has lost too, and its own audit says so.
Job Twins::twin_job(const Point& point, std::uint64_t turns) const {
  const KernelSet::Entry& entry = kernels_.of(point);
  std::optional<Job> job = kernels_.job(point);
  if (!job) throw CompileError(entry.program->error);
  if (entry.audit.verdict != Verdict::ok && entry.audit.verdict != Verdict::modifier_lost) {
    throw Unavailable(
        formatted("the timed twin's audit says {}: {}", name_of(entry.audit.verdict), entry.audit.reason));
  }
  job->turns = turns;
  return *job;
}

Calibration Twins::calibrate(Bench& bench, const Point& point, const Stream& stream) {
  Shape& shape = shape_of(point, stream);
  if (!shape.calibration) {
    const auto timings = [&](const Point& known, bool primed) {
      return undisturbed_twin(bench, twin_job(known, twin_turns(point)), primed).streams.at(0);
    };
    const ptx::Timings l1 = timings(shape.points.l1, false);
    const ptx::Timings l2 = timings(shape.points.beyond_l1, true);
    shape.calibration = {Boundary(l1, l2), Boundary(l2, timings(shape.points.beyond_l1, false))};
  }
  return *shape.calibration;
}

TwinResult Twins::run(Bench& bench, const Job& measured, const std::vector<Traffic>& planned,
                      const HostChecksum& host_sum) try {
  constexpr std::size_t most_launches = 5;
  constexpr double budget_us = 50'000;
  const Point& point = *measured.point;
  Job twin = twin_job(point, twin_turns(point));
  const std::uint64_t resident = bench.resident_blocks(twin);
  Point& launched = launched_.emplace_back(point);
  launched.launch.blocks = twin_blocks(point, resident);
  launched.launch.resident_blocks = resident;
  twin.point = &launched;
  const auto share_in_a_wave = [&](const Launch& launch) {
    return static_cast<double>(launch.blocks_in_a_wave(*point.target)) / static_cast<double>(launch.blocks);
  };
  TwinReadings readings{{}, {}, share_in_a_wave(launched.launch) != share_in_a_wave(point.launch)};
  for (const Stream& stream : point.streams)
    readings.calibrations.push_back(stream.loads() ? calibrate(bench, point, stream) : Calibration());

  const bool rewrites = point.rewrites_its_loads();
  TwinResult result;
  for (double spent_us = 0; readings.launches.size() < most_launches && spent_us < budget_us;) {
    TwinRun run = undisturbed_twin(bench, twin, false);
    spent_us += run.microseconds;
    if (!rewrites && run.checksum.sum != host_sum(run.checksum))
      result.disagreement = "the timed twin's checksum is not the host's";
    for (std::size_t i = 0; i < planned.size(); ++i) {
      const double timed = total_sectors(run.streams[i]);
      const auto sectors = static_cast<double>(planned[i].sectors);
      // A twin takes the lanes of a chase one by one, even where two are in one sector.
      const auto lanes = static_cast<double>(planned[i].requested_bytes) / point.streams[i].access.type.bytes();
      if (!point.streams[i].loads() || timed == sectors) continue;
      if (point.streams[i].chases() && timed == lanes)
        throw Unavailable("timing cannot follow a chase whose threads share sectors");
      result.disagreement = formatted("the twin timed {} sectors of stream {} where the plan has {}", count_text(timed),
                                      point.streams[i].name, count_text(sectors));
    }
    readings.launches.push_back(std::move(run.streams));
  }
  if (result.disagreement.empty()) result.metrics = latency_metrics(point, readings);
  return result;
} catch (const Unavailable& error) {
  return {{}, error.what(), ""};
}

}  // namespace cacheprobe
