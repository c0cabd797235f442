#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "core/result/metrics.h"
#include "core/target/target.h"
#include "measuring/executor.h"

namespace cacheprobe::measuring {

// A Tegra K1 has no DRAM counter, but its kernel shows how busy the memory controller is, for the whole system.
class ActivityMonitor {
 public:
  ActivityMonitor(std::filesystem::path file, std::chrono::milliseconds window)
      : file_(std::move(file)), window_(window) {}

  // There is none on another GPU, or where the file cannot be read, as without root.
  [[nodiscard]] static std::optional<ActivityMonitor> of(const Target& target);

  // dram_bytes_estimate: reads and writes of one launch. It launches the work over and over for a window, and takes off
  // what launches that make no access cause, which includes all that the rest of the system does meanwhile.
  [[nodiscard]] Metrics estimate(Executor& executor, const Launchable& work) const;

 private:
  [[nodiscard]] Metric bytes_of_a_launch(Executor& executor, const Trial& trial) const;

  std::filesystem::path file_;
  std::chrono::milliseconds window_;
};

}  // namespace cacheprobe::measuring
