#pragma once

#include <vector>

#include "experiment/streams/point.h"

namespace cacheprobe::run {

// A policy for each stream of a point.
using Assignment = std::vector<Policy>;

[[nodiscard]] Assignment assignment_of(const experiment::Point& point);
[[nodiscard]] experiment::Point with_policies(experiment::Point point, const Assignment& policies);

// The policies that the stream could have without a change in what the kernel computes: legal on the point's GPU, with
// the stream's own memory ordering if it has one, and `.nc` only where nothing writes. Of each set that compiles alike
// it has the shortest.
[[nodiscard]] std::vector<Policy> candidate_policies(const experiment::Point& point, const experiment::Stream& stream);

// A policy has three parts that act on their own, so they can be searched one at a time.
enum class Part { l1, l2_priority, l2_prefetch };

// A change to one part of the policies of some streams.
struct Move {
  std::vector<std::size_t> streams;
  Part part = Part::l1;
  Policy policy;  // That part alone.
};

// For each stream, and for streams that are alike together, since one of three streams seldom makes a difference.
[[nodiscard]] std::vector<Move> possible_moves(const experiment::Point& point);

// None if that gives some stream a policy that PTX forbids.
[[nodiscard]] std::optional<Assignment> after(const Move& move, Assignment policies);

}  // namespace cacheprobe::run
