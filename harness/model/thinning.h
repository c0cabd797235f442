// A long launch is simulated in miniature: every warp makes every request, but only one line in 2 to 16 is followed,
// through caches and links that are smaller by as much. The lines are whole sets of L1, so they meet the rivals that
// they have on the card. Unlike a prefix of the launch, this keeps how long ago each line was last used.
#pragma once

#include <vector>

#include "model/machine.h"

namespace cacheprobe::model {

// The strongest thinning that leaves `machine` enough sets, and that follows a fair share of the lines of every access.
// It follows all lines if there is no such thinning.
[[nodiscard]] Thinning choose_thinning(const LaunchDescription& launch, const Machine& machine);

// For each access, whether a few lines take much of it. Whether those are followed is a matter of chance.
[[nodiscard]] std::vector<bool> has_hot_lines(const PhaseDescription& phase, const Machine& machine);

}  // namespace cacheprobe::model
