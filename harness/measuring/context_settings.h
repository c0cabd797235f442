#pragma once

#include <optional>

#include "cuda/handles.h"
#include "experiment/streams/point.h"

namespace cacheprobe::measuring {

// What a point asks of the whole context: launch.l2_fetch, and L2 set aside for a persisting window. All of it is
// undone when this ends.
class ContextSettings {
 public:
  // `buffers` has an address for each stream. Throws std::runtime_error if the driver does not grant all of it.
  ContextSettings(const experiment::Point& point, const std::vector<std::uint64_t>& buffers, int device_index);
  ~ContextSettings();
  ContextSettings(const ContextSettings&) = delete;
  ContextSettings& operator=(const ContextSettings&) = delete;

  [[nodiscard]] const std::optional<CUaccessPolicyWindow>& window() const { return window_; }

  // Those that the last launch may have kept in L2.
  void release_lines() const;

 private:
  bool keeps_lines_;
  std::optional<cuda::ContextLimit> fetch_;
  std::optional<cuda::ContextLimit> set_aside_;
  std::optional<CUaccessPolicyWindow> window_;
};

}  // namespace cacheprobe::measuring
