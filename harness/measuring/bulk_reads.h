#pragma once

#include <vector>

#include "core/result/metrics.h"

namespace cacheprobe::measuring {

// A window does not tag the reads of bulk copies, so any of the launch's may be of any of these buffers. This widens
// what windows gave for them by that much, and takes it away where the copies may be most of a buffer's reads.
void allow_for_bulk_reads(const Metrics& whole, std::vector<Metrics>& buffers);

}  // namespace cacheprobe::measuring
