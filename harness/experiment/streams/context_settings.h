#pragma once

#include <optional>

#include "cuda/handles.h"
#include "experiment/streams/arguments.h"

namespace cacheprobe::experiment {

// Whether a launch may leave lines in L2 that reading other data does not evict.
[[nodiscard]] bool keeps_lines_in_l2(const Point& point);

// What a point asks of the whole context: launch.l2_fetch, and L2 set aside for a persisting window. All of it is
// undone when this ends.
class ContextSettings {
 public:
  // Throws std::runtime_error if the driver does not grant all of it.
  ContextSettings(const Point& point, const std::vector<StreamPlace>& places, int device_index);
  ~ContextSettings();
  ContextSettings(const ContextSettings&) = delete;
  ContextSettings& operator=(const ContextSettings&) = delete;

  [[nodiscard]] const std::optional<CUaccessPolicyWindow>& window() const { return window_; }

 private:
  bool keeps_lines_;
  std::optional<cuda::ContextLimit> fetch_;
  std::optional<cuda::ContextLimit> set_aside_;
  std::optional<CUaccessPolicyWindow> window_;
};

}  // namespace cacheprobe::experiment
