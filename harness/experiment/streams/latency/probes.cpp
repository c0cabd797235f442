#include "experiment/streams/latency/probes.h"

#include "core/support/number_text.h"
#include "core/support/text.h"
#include "experiment/streams/latency/narrowing.h"

namespace cacheprobe::experiment {

LatencyProbes::Shape& LatencyProbes::shape_of(const Point& point, const Stream& stream) {
  CalibrationPoints points = calibration_points(stream, point);
  const ShapeKey key(stream.access.type.name, points.l1.streams[0].addresses.stride, points.l1.launch.blocks,
                     point.launch.threads, probe_turns(point), stream.access.op);
  return shapes_.try_emplace(key, Shape{std::move(points), {}}).first->second;
}

std::vector<const Point*> LatencyProbes::with_calibration(const std::vector<const Point*>& points) {
  std::vector<const Point*> all;
  for (const Point* point : points) {
    if (!no_probe_reason(*point).empty()) continue;
    all.push_back(point);
    for (const Stream& stream : point->streams) {
      if (!stream.loads()) continue;
      const CalibrationPoints& known = shape_of(*point, stream).points;
      all.insert(all.end(), {&known.l1, &known.beyond_l1});
    }
  }
  return all;
}

Calibration LatencyProbes::calibrate(const Point& point, const Stream& stream) {
  Shape& shape = shape_of(point, stream);
  if (!shape.calibration) {
    const auto probe_of = [&](const Point& known) {
      return StreamLaunch(gpu_, known, code_of_(known), {.turns = probe_turns(point)});
    };
    const ptx::Timings l1 = runner_.run(probe_of(shape.points.l1), false).streams.at(0);
    const StreamLaunch beyond_l1 = probe_of(shape.points.beyond_l1);
    const ptx::Timings l2 = runner_.run(beyond_l1, true).streams.at(0);
    const ptx::Timings dram = runner_.run(beyond_l1, false).streams.at(0);
    shape.calibration = {Boundary(l1, l2), Boundary(l2, dram)};
  }
  return *shape.calibration;
}

ProbeResult LatencyProbes::run(const Point& point, const std::vector<Traffic>& planned,
                               const HostChecksum& host_sum) try {
  constexpr std::size_t most_launches = 5;
  constexpr double budget_us = 50'000;
  if (const std::string reason = no_probe_reason(point); !reason.empty())
    throw Unavailable(formatted("{} follow {}", timing_cannot, reason));
  const CompiledKernel code = code_of_(point);
  Point launched = point;
  launched.launch.resident_blocks = gpu_.resident_blocks({gpu_, point, code});
  launched.launch.blocks = probe_blocks(point, launched.launch.resident_blocks);
  const StreamLaunch probe(gpu_, launched, code, {.turns = probe_turns(point)});
  const auto share_in_a_wave = [&](const Launch& launch) {
    return static_cast<double>(launch.blocks_in_a_wave(*point.target)) / static_cast<double>(launch.blocks);
  };
  ProbeReadings readings{.waves_differ = share_in_a_wave(launched.launch) != share_in_a_wave(point.launch)};
  for (const Stream& stream : point.streams)
    readings.calibrations.push_back(stream.loads() ? calibrate(point, stream) : Calibration());

  const bool rewrites = point.rewrites_its_loads();
  ProbeResult result;
  for (double spent_us = 0; readings.launches.size() < most_launches && spent_us < budget_us;) {
    ProbeRun run = runner_.run(probe, false);
    spent_us += run.checksum.microseconds;
    if (!rewrites && run.checksum.sum != host_sum(run.checksum))
      result.disagreement = "the latency probe's checksum is not the host's";
    for (std::size_t i = 0; i < planned.size(); ++i) {
      const double timed = total_sectors(run.streams[i]);
      const auto sectors = static_cast<double>(planned[i].sectors);
      // A probe takes the lanes of a chase one by one, even where two are in one sector.
      const auto lanes = static_cast<double>(planned[i].requested_bytes) / point.streams[i].access.type.bytes();
      if (!point.streams[i].loads() || timed == sectors) continue;
      if (point.streams[i].chases() && timed == lanes)
        throw Unavailable(formatted("{} follow a chase whose threads share sectors", timing_cannot));
      result.disagreement = formatted("the latency probe timed {} sectors of stream {} where the plan has {}",
                                      count_text(timed), point.streams[i].name, count_text(sectors));
    }
    readings.launches.push_back(std::move(run.streams));
  }
  return result.disagreement.empty() ? narrowed(point, latency_metrics(point, readings)) : result;
} catch (const Unavailable& error) {
  return {.unavailable = error.what()};
}

}  // namespace cacheprobe::experiment
