#pragma once

#include <tuple>

#include "experiment/streams/latency/estimate.h"
#include "experiment/streams/latency/probe_runner.h"
#include "experiment/streams/latency/shape.h"
#include "experiment/streams/traffic.h"

namespace cacheprobe::experiment {

// Gives hit rates by timing loads. A point's latency probe is a second kernel that makes the same accesses, and it is
// calibrated with loads of the same shape from each level.
class LatencyProbes {
 public:
  // Gives the probe of a point. It throws Unavailable if that is not fit to run.
  using CodeOf = std::function<CompiledKernel(const Point&)>;
  // Gives what a launch on the run's buffers must add up to.
  using HostChecksum = std::function<std::uint32_t(const ChecksumRun&)>;

  LatencyProbes(StreamGpu& gpu, CodeOf code_of) : gpu_(gpu), runner_(gpu), code_of_(std::move(code_of)) {}

  // The points and those that calibrate them, which are all that `code_of` will be asked about.
  [[nodiscard]] std::vector<const Point*> with_calibration(const std::vector<const Point*>& points);

  // Throws std::runtime_error if a launch fails.
  [[nodiscard]] ProbeResult run(const Point& point, const std::vector<Traffic>& planned, const HostChecksum& host_sum);

 private:
  struct Shape {
    CalibrationPoints points;
    std::optional<Calibration> calibration;
  };
  using ShapeKey = std::tuple<std::string, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t, Op>;

  [[nodiscard]] Shape& shape_of(const Point& point, const Stream& stream);
  [[nodiscard]] Calibration calibrate(const Point& point, const Stream& stream);

  StreamGpu& gpu_;
  ProbeRunner runner_;
  CodeOf code_of_;
  std::map<ShapeKey, Shape> shapes_;
};

}  // namespace cacheprobe::experiment
