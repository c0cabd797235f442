#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/support/sizes.h"
#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// From sm_80 on, the driver takes this much shared memory for each block.
constexpr std::uint64_t driver_shared_bytes = kib;

// Gives the registers of a thread of the point's kernel, or nothing if that kernel has not been compiled.
using RegistersOf = std::function<std::optional<std::uint64_t>(const Point&)>;

// How many blocks of so many warps an SM has the registers for.
[[nodiscard]] std::uint64_t blocks_by_registers(std::uint64_t registers, std::uint64_t warps);

// How many of the point's blocks an SM runs at once. With no `registers`, it estimates what ptxas would need.
[[nodiscard]] std::uint64_t resident_blocks(const Point& point, std::optional<std::uint64_t> registers);

// "fill" leaves out the blocks after the last whole row of the grid, or the last whole group that shares a stream. The
// first function gathers the sizes of those, starting from 1. With too few blocks for one, the second leaves them.
[[nodiscard]] std::uint64_t common_multiple(std::uint64_t so_far, std::uint64_t group);
[[nodiscard]] std::uint64_t in_whole_groups(std::uint64_t blocks, std::uint64_t multiple);

// Gives a point whose kernel has changed its new count of resident blocks, and with "fill" as many blocks.
void set_resident_blocks(Point& point, std::uint64_t resident);

// Whether the blocks of the phase are kept within a pass of one another, as under "fill" they are if it covers more
// than L2 holds. An SM favours its older blocks, which would otherwise make all their passes while the younger ones
// wait. Only a part of the data would then be reread at any one time, and that part can fit an L2 that the whole does
// not.
[[nodiscard]] bool is_paced(const Point& point, const Phase& phase);

// The shared memory of a block, with what the driver adds to it. It is 0 for a kernel that has none.
[[nodiscard]] std::uint64_t shared_of_a_block(const Point& point);

}  // namespace cacheprobe::experiment
