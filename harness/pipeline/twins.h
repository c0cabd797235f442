#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "latency/estimate.h"
#include "latency/shape.h"
#include "pipeline/kernel_set.h"
#include "plan/traffic.h"

namespace cacheprobe {

// What a launch on these buffers must add up to.
using HostChecksum = std::function<std::uint32_t(const ChecksumRun&)>;

// The timed twins of some points, compiled and audited, with the kernels that calibrate them.
class Twins {
 public:
  Twins(const std::vector<const Point*>& points, const Toolchain& toolchain);

  // `measured` is the point's own job. Throws std::runtime_error if a launch fails.
  [[nodiscard]] TwinResult run(Bench& bench, const Job& measured, const std::vector<Traffic>& planned,
                               const HostChecksum& host_sum);

 private:
  struct Shape {
    CalibrationPoints points;
    std::optional<Calibration> calibration;
  };
  using ShapeKey = std::tuple<std::string, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t, Op>;

  [[nodiscard]] Shape& shape_of(const Point& point, const Stream& stream);
  [[nodiscard]] std::vector<const Point*> with_calibration(const std::vector<const Point*>& points);
  [[nodiscard]] Job twin_job(const Point& point, std::uint64_t turns) const;
  [[nodiscard]] Calibration calibrate(Bench& bench, const Point& point, const Stream& stream);

  std::map<ShapeKey, Shape> shapes_;
  KernelSet kernels_;
  std::deque<Point> launched_;  // The bench knows a point by its address, so each stays.
};

}  // namespace cacheprobe
