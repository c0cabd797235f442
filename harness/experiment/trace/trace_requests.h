// Answers the model's calls for a warp's next requests, from a trace.
#pragma once

#include "experiment/trace/indexed_trace.h"

namespace cacheprobe::experiment {

// The model's stream for the requests of one site in one half of the log.
[[nodiscard]] constexpr std::size_t stream_of_site(std::size_t site, bool is_late) {
  return 2 * site + (is_late ? 1 : 0);
}

// `behaviours` has an entry for each site. The trace must outlive the result.
[[nodiscard]] model::PhaseDescription describe_trace(const IndexedTrace& trace,
                                                     const std::vector<model::CacheBehaviour>& behaviours);

}  // namespace cacheprobe::experiment
