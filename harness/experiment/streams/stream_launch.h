#pragma once

#include <memory>

#include "experiment/streams/kernel.h"
#include "measuring/launchable.h"

namespace cacheprobe::experiment {

class StreamGpu;

struct CompiledKernel {
  Kernel kernel;
  std::shared_ptr<const std::string> cubin;  // It holds other kernels too.
};

struct LaunchOptions {
  std::optional<std::size_t> number = {};  // These two become facts of the launch.
  std::vector<std::string> further_counters = {};
  std::uint64_t turns = 1;  // Only a latency probe uses it: see probe_turns().
};

[[nodiscard]] OtherAccesses other_accesses_of(const Point& point);
[[nodiscard]] measuring::LaunchFacts facts_of(const Point& point, const Kernel& kernel, const LaunchOptions& options);

// A point under its generated kernel. It has a copy of both, and a copy of it is the same launch to the GPU.
class StreamLaunch final : public measuring::Launchable {
 public:
  struct Parts {
    Point point;
    CompiledKernel code;
    std::uint64_t turns;
  };

  StreamLaunch(StreamGpu& gpu, const Point& point, const CompiledKernel& code, const LaunchOptions& options = {});

  void prepare() const override;
  void launch(measuring::Extent extent, std::uint64_t cycles_address) const override;

  [[nodiscard]] const Point& point() const { return parts_->point; }
  [[nodiscard]] const std::shared_ptr<const Parts>& parts() const { return parts_; }

 private:
  StreamGpu* gpu_;
  std::shared_ptr<const Parts> parts_;
};

// Throws std::runtime_error if the point asks for "fill" and the driver runs fewer blocks on an SM than were planned,
// as on a GPU whose rules we do not know. The blocks would run in waves, which overstates the hits.
void check_one_wave(const Point& point, std::uint64_t resident_blocks);

}  // namespace cacheprobe::experiment
