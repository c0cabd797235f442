#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "experiment/streams/latency/estimate.h"
#include "experiment/streams/latency/shape.h"
#include "experiment/streams/traffic.h"
#include "run/pipeline/kernel_set.h"

namespace cacheprobe::run {

// What a launch on these buffers must add up to.
using HostChecksum = std::function<std::uint32_t(const measuring::ChecksumRun&)>;

// The latency probes of some points, compiled and audited, with the kernels that calibrate them.
class LatencyProbes {
 public:
  LatencyProbes(const std::vector<const experiment::Point*>& points, const Toolchain& toolchain);

  // `measured` is the point's own job. Throws std::runtime_error if a launch fails.
  [[nodiscard]] experiment::ProbeResult run(measuring::Executor& executor, const measuring::Job& measured,
                                            const std::vector<experiment::Traffic>& planned,
                                            const HostChecksum& host_sum);

 private:
  struct Shape {
    experiment::CalibrationPoints points;
    std::optional<experiment::Calibration> calibration;
  };
  using ShapeKey = std::tuple<std::string, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t, Op>;

  [[nodiscard]] Shape& shape_of(const experiment::Point& point, const experiment::Stream& stream);
  [[nodiscard]] std::vector<const experiment::Point*> with_calibration(
      const std::vector<const experiment::Point*>& points);
  [[nodiscard]] measuring::Job probe_job(const experiment::Point& point, std::uint64_t turns) const;
  [[nodiscard]] experiment::Calibration calibrate(measuring::Executor& executor, const experiment::Point& point,
                                                  const experiment::Stream& stream);

  std::map<ShapeKey, Shape> shapes_;
  KernelSet kernels_;
  std::deque<experiment::Point> launched_;  // The executor knows a point by its address, so each stays.
};

}  // namespace cacheprobe::run
