#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "model/hierarchy.h"

namespace cacheprobe::model {

// Requests that are known but not yet served. Seeing them coming lets the host fetch the tags of later ones while it
// works on earlier ones; it changes no result.
class RequestQueue {
 public:
  explicit RequestQueue(Hierarchy& hierarchy) : hierarchy_(hierarchy) {}

  [[nodiscard]] size_t size() const { return size_; }

  // At this length the host's wait for the first tags hardly counts.
  [[nodiscard]] bool full() const { return size_ >= 384; }

  void add(std::span<const LineRequest> lines, Hierarchy::Sm& sm, const CacheBehaviour& behaviour, Tally& tally) {
    if (size_ + lines.size() > capacity_) grow(size_ + lines.size());
    Hierarchy::Request* request = requests_.data() + std::exchange(size_, size_ + lines.size());
    for (const LineRequest& asked : lines) {
      // Field by field, since a wide copy of what was just written in parts stalls the host.
      request->line = asked.line;
      request->behaviour = &behaviour;
      request->tally = &tally;
      request->sm = &sm;
      request->sectors = asked.sectors;
      ++request;
    }
  }

  void clear() { size_ = served_ = sets_prefetched_ = lines_prefetched_ = 0; }

  // Serves the requests before `end` that are still waiting, and returns when the last of them is done.
  [[gnu::flatten]] Cycle serve(size_t end, Cycle now) {
    Cycle done = now;
    for (size_t next = served_; next < end; ++next) {
      if (next % group == 0) look_ahead(next);
      done = std::max(done, hierarchy_.serve(requests_[next], now));
    }
    served_ = end;
    return done;
  }

 private:
  // The host overlaps its page walks only where they come close together.
  static constexpr size_t group = 16;

  [[gnu::cold, gnu::noinline]] void grow(size_t needed) { requests_.resize(capacity_ = 2 * needed); }

  [[gnu::flatten, gnu::noinline]] void look_ahead(size_t next) {
    Hierarchy::Request* const requests = requests_.data();
    const size_t sets_end = std::min(size_, next + 4 * group);
    for (size_t i = std::exchange(sets_prefetched_, sets_end); i < sets_end; ++i)
      hierarchy_.host_prefetch_sets(requests[i]);
    const size_t lines_end = std::min(size_, next + 2 * group);
    for (size_t i = std::exchange(lines_prefetched_, lines_end); i < lines_end; ++i)
      hierarchy_.host_prefetch_lines(requests[i]);
  }

  Hierarchy& hierarchy_;
  std::vector<Hierarchy::Request> requests_;
  size_t capacity_ = 0;
  size_t size_ = 0;
  size_t sets_prefetched_ = 0;
  size_t lines_prefetched_ = 0;
  size_t served_ = 0;
};

}  // namespace cacheprobe::model
