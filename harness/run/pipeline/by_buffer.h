#pragma once

#include <optional>
#include <vector>

#include "experiment/kernel/kernel_gpu.h"
#include "measuring/by_argument.h"

// Counts the buffers of an own kernel through windows, where the sums of its loads do not give their figures: it has no
// PTX, or a load whose pointer is not known.
namespace cacheprobe::run {

// What the counts by access tell of each of the point's buffers, which are given no addresses here. None if the kernel
// needs no windows.
[[nodiscard]] std::optional<measuring::KernelReads> reads_for_windows(const experiment::KernelPoint& point,
                                                                      const std::vector<Metrics>& by_access);

// For each of the point's buffers that a bulk copy may read, the sum of its copies and loads or the reason for having
// none. The others are left empty. `by_access` is empty if nothing was counted, and `otherwise` is why.
[[nodiscard]] std::vector<Metrics> buffers_of_bulk_copies(const experiment::KernelPoint& point,
                                                          const std::vector<Metrics>& by_access,
                                                          const std::string& otherwise = "");

// The metrics of each of the point's buffers; those of its bulk copies alone if the kernel needs no windows. The launch
// has been set up and counted, and `whole` is what that gave.
[[nodiscard]] std::vector<Metrics> count_by_buffer(experiment::KernelGpu& gpu, const experiment::KernelLaunch& launch,
                                                   const std::vector<Metrics>& by_access, const Metrics& whole,
                                                   const Progress& progress);

}  // namespace cacheprobe::run
