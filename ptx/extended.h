// The arguments of a stream that needs more than Stream gives, and the patterns that the host shares with it.
//
// A bundle holds a digest of this folder, but for the files whose names start with "extended". Their digest goes into
// the names of the kernels that use them, so a change here leaves all other kernels, and their bundles, as they were.
#pragma once

#include "arguments.h"

namespace cacheprobe::ptx {

constexpr Pattern matrix_pattern = Pattern{static_cast<int>(Pattern::indices) + 1};

// Where a block goes when it has read a tile: to the next of its row, to the next of its column, or nowhere.
enum class TileWalk { across, down, stay };

// Blocks fill a group of rows column by column, and then the next group. With groups of one row that is row order, and
// with one group column order.
struct BlockGrid {
  Divisor group_blocks;
  Divisor group_rows;
  Divisor last_rows;  // Of the group after the last whole one.
  u64 whole_groups;
};

// Lengths are in elements, which are as wide as the type.
struct Matrix {
  BlockGrid grid;
  Divisor scope_threads;
  Divisor block_threads;
  Divisor tile_elements;
  Divisor tile_width;
  Divisor tiles_across;
  Divisor tiles_down;
  u64 pitch;
  u64 tile_pitch;  // From one row of tiles to the next.
  u32 walks_across;
  u32 walks_down;
};

// How a stream fits into the steps of its phase.
struct Pace {
  u64 accesses;   // It makes this many in a pass, and then stops.
  u64 threads;    // Those that make different accesses.
  Divisor share;  // So many blocks in a row make the same.
  u32 every;      // It takes part in one step of so many.
  u32 run;        // The threads whose accesses are one bulk copy. A power of two.
};

struct Extension {
  u64 texture;
  Pace pace;
  Divisor record;        // The elements that one draw or one index stands for.
  Divisor tensor_pitch;  // Bytes in a row of the tensor map.
  u64 barrier_start;     // Where in shared memory the warps' mbarriers are.
  Matrix matrix;
};

// A texture stream's base is the number of its first texel, and a tensor copy's is the address of its tensor map.
template <int Phases, int Streams>
struct ExtendedArguments : Arguments<Phases, Streams> {
  Extension extension[Streams];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no <array>.
};

constexpr u32 mbarrier_bytes = 8;

struct GridPlace {
  u32 column;
  u32 row;
};

CP_SHARED GridPlace place_of_block(const BlockGrid& grid, u32 block) {
  const u32 group = quotient(block, grid.group_blocks);
  const u32 within = block - group * static_cast<u32>(grid.group_blocks.value);
  const bool whole = group < static_cast<u32>(grid.whole_groups);
  const u32 column = whole ? quotient(within, grid.group_rows) : quotient(within, grid.last_rows);
  const auto rows = static_cast<u32>(whole ? grid.group_rows.value : grid.last_rows.value);
  return {column, group * static_cast<u32>(grid.group_rows.value) + within - column * rows};
}

// A block's threads go through a tile row by row, and on into the next. Both its coordinates wrap round the matrix.
template <class Index>
CP_SHARED Index matrix_element(const Matrix& matrix, Index position) {
  const auto block_threads = static_cast<Index>(matrix.block_threads.value);
  const Index step = quotient(position, matrix.scope_threads);
  const Index in_scope = position - step * static_cast<Index>(matrix.scope_threads.value);
  const Index block = quotient(in_scope, matrix.block_threads);
  const Index in_block = step * block_threads + in_scope - block * block_threads;
  const Index tile = quotient(in_block, matrix.tile_elements);
  const Index in_tile = in_block - tile * static_cast<Index>(matrix.tile_elements.value);
  const Index row = quotient(in_tile, matrix.tile_width);
  const GridPlace place = place_of_block(matrix.grid, static_cast<u32>(block));
  const auto across = modulo<Index>(matrix.walks_across != 0 ? tile : place.column, matrix.tiles_across);
  const auto down = modulo<Index>(matrix.walks_down != 0 ? tile : place.row, matrix.tiles_down);
  const auto width = static_cast<Index>(matrix.tile_width.value);
  return down * static_cast<Index>(matrix.tile_pitch) + row * static_cast<Index>(matrix.pitch) + across * width +
         in_tile - row * width;
}

// Neighbouring positions go through the record that their draw, position / record, has picked.
template <class Index>
CP_SHARED Index element_of_record(const Divisor& record, Index picked, Index position) {
  return picked * static_cast<Index>(record.value) + modulo(position, record);
}

// As element_at(), for any pattern but a chase and indices.
template <class Index>
CP_SHARED Index extended_element(const Layout& layout, const Extension& extension, Pattern pattern, Index position) {
  if (pattern == matrix_pattern) return matrix_element(extension.matrix, position);
  if (pattern != Pattern::zipf) return element_at(layout, pattern, position);
  return element_of_record(extension.record, element_at(layout, pattern, quotient(position, extension.record)),
                           position);
}

}  // namespace cacheprobe::ptx
