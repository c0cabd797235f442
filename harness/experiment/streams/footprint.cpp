// How much of its buffer a stream touches.
#include <cmath>
#include <vector>

#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {

namespace {

double real_of(std::uint64_t count) { return static_cast<double>(count); }

double pieces_of_regular(const Addresses& at, std::uint64_t bytes) {
  const std::uint64_t read =
      at.pattern == Pattern::broadcast ? (at.accesses + ptx::warp_size - 1) / ptx::warp_size : at.accesses;
  double elements = real_of(at.pattern == Pattern::chase ? at.elements() : std::min(at.elements(), read));
  // A shuffle that stops partway through a window has touched a larger share of its pieces than of its records.
  if (at.pattern == Pattern::random && read < at.elements() && at.record < bytes) {
    const double window = real_of(std::min(at.window, at.size) / at.stride);
    const double within = std::fmod(elements, window);
    elements += window * (1 - std::pow(1 - within / window, real_of(bytes) / real_of(at.record))) - within;
  }
  return std::ceil(std::min(elements, real_of(at.elements())) * std::min(1.0, real_of(at.stride) / real_of(bytes)));
}

// Each piece counts by the probability that some draw goes to it. Runs of pieces with nearly equal probabilities are
// taken together.
double expected_pieces_of_zipf(const Addresses& at, std::uint64_t bytes) {
  const std::uint64_t record = at.stride * at.gathered_elements();
  const double ranks_in_a_piece = std::max(1.0, real_of(bytes) / real_of(record));
  const double pieces_in_a_rank = std::max(1.0, real_of(record) / real_of(std::max(bytes, at.stride)));
  const double ranks = real_of(at.size / record);
  const double draws = real_of(at.accesses) / real_of(at.gathered_elements());
  const auto weight_up_to = [&](double rank) {
    const double rise = 1 - at.skew;
    const double span = std::log((std::min(rank, ranks) + 0.5) / 1.5);
    return rank < 1 ? 0 : 1 + std::pow(1.5, rise) * (rise == 0 ? span : std::expm1(rise * span) / rise);
  };
  const double pieces = std::ceil(ranks / ranks_in_a_piece);
  double touched = 0;
  for (double first = 0; first < pieces;) {
    const double end = std::min(pieces, std::floor(first * 1.02) + 1);
    const double share =
        (weight_up_to(end * ranks_in_a_piece) - weight_up_to(first * ranks_in_a_piece)) / weight_up_to(ranks);
    touched += (end - first) * -std::expm1(-draws * share / (end - first));
    first = end;
  }
  return std::ceil(touched * pieces_in_a_rank);
}

// Goes through all of a walk, whose offsets lie in `pieces` pieces from `first_piece` on.
std::uint64_t count_touched_pieces(const Walk& walk, std::uint64_t bytes, std::uint64_t first_piece,
                                   std::uint64_t pieces) {
  constexpr std::uint64_t word_bits = 64;
  std::vector<std::uint64_t> seen(static_cast<std::size_t>(pieces / word_bits + 1));
  const std::uint64_t positions = walk.layout().cycle.value;
  std::uint64_t count = 0;
  // The last warp may wrap, to positions that have been counted already.
  for (std::uint64_t first = 0; first < positions && count < pieces; first += ptx::warp_size) {
    for (const std::uint64_t offset : walk.warp_offsets(first)) {
      const std::uint64_t piece = offset / bytes - first_piece;
      std::uint64_t& word = seen[static_cast<std::size_t>(piece / word_bits)];
      const std::uint64_t bit = std::uint64_t{1} << (piece % word_bits);
      count += (word & bit) == 0 ? 1 : 0;
      word |= bit;
    }
  }
  return count;
}

}  // namespace

double pieces_touched(const Addresses& at, const Schedule& schedule, std::uint64_t bytes) {
  if (at.regular()) return pieces_of_regular(at, bytes);
  constexpr std::uint64_t most_positions = std::uint64_t{1} << 24U;
  const Walk walk(at, schedule);
  const std::uint64_t positions = walk.layout().cycle.value;
  const std::uint64_t pieces = (at.offset % bytes + at.size + bytes - 1) / bytes;
  if (positions > most_positions || pieces > 64 * most_positions)
    return at.pattern == Pattern::zipf ? expected_pieces_of_zipf(at, bytes) : real_of(std::min(positions, pieces));
  return real_of(count_touched_pieces(walk, bytes, at.offset / bytes, pieces));
}

}  // namespace cacheprobe::experiment
