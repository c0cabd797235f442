#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// The registers of a thread of the point's kernel. None where that kernel has not been compiled.
using RegistersOf = std::function<std::optional<std::uint64_t>(const Point&)>;

// How many of the point's blocks an SM runs at once. With no `registers`, it estimates what ptxas would need.
[[nodiscard]] std::uint64_t resident_blocks(const Point& point, std::optional<std::uint64_t> registers);

// Gives a point whose kernel has changed its new count of resident blocks, and with "fill" as many blocks.
void set_resident_blocks(Point& point, std::uint64_t resident);

// An SM favours its older blocks, so left alone they make all their passes while the younger ones wait. That is waves
// by another way: what is read again at any one time is a part of the data, which can fit an L2 that the whole does
// not. So under "fill", the blocks of a phase that goes over more than L2 holds are kept within a pass of one another.
[[nodiscard]] bool is_paced(const Point& point, const Phase& phase);

// The shared memory of a block, with what the driver adds to it. It is 0 for a kernel that has none.
[[nodiscard]] std::uint64_t shared_of_a_block(const Point& point);

// The shared memory that an SM gets for a carveout of `percent`, if it must have `needed` bytes.
[[nodiscard]] std::uint64_t shared_of_an_sm(const Target& target, std::uint64_t percent, std::uint64_t needed);

}  // namespace cacheprobe::experiment
