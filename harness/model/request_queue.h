#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "model/hierarchy.h"

namespace cacheprobe::model {

// Requests that are known but not yet served. Seeing them coming lets the host fetch the tags of later ones while it
// works on earlier ones; it changes no result.
class RequestQueue {
 public:
  explicit RequestQueue(Hierarchy& hierarchy) : hierarchy_(hierarchy) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  // Long enough that the wait for its first tags hardly counts.
  [[nodiscard]] bool full() const { return size_ >= 384; }

  // Returns the first of `count` new requests, for the caller to fill in.
  Hierarchy::Request* extend(std::size_t count) {
    size_ += count;
    if (size_ > requests_.size()) requests_.resize(2 * size_);
    return &requests_[size_ - count];
  }

  // Serves the requests before `end` that are still waiting, and returns when the last of them is done.
  [[gnu::flatten]] Cycle serve(std::size_t end, Cycle now) {
    Cycle done = now;
    for (std::size_t next = served_; next < end; ++next) {
      if (next % group == 0) look_ahead(next);
      done = std::max(done, hierarchy_.serve(requests_[next], now));
    }
    served_ = end;
    if (served_ == size_) size_ = served_ = with_sets_ = with_lines_ = 0;
    return done;
  }

 private:
  // The host overlaps its page walks only where they come close together.
  static constexpr std::size_t group = 16;

  [[gnu::flatten, gnu::noinline]] void look_ahead(std::size_t next) {
    Hierarchy::Request* const requests = requests_.data();
    const std::size_t sets_end = std::min(size_, next + 4 * group);
    for (std::size_t i = std::exchange(with_sets_, sets_end); i < sets_end; ++i) hierarchy_.expect_sets(requests[i]);
    const std::size_t lines_end = std::min(size_, next + 2 * group);
    for (std::size_t i = std::exchange(with_lines_, lines_end); i < lines_end; ++i) {
      hierarchy_.expect_lines(requests[i]);
    }
  }

  Hierarchy& hierarchy_;
  std::vector<Hierarchy::Request> requests_;
  std::size_t size_ = 0;
  std::size_t with_sets_ = 0;
  std::size_t with_lines_ = 0;
  std::size_t served_ = 0;
};

}  // namespace cacheprobe::model
