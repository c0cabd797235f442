#include "experiment/streams/zipf.h"

#include <algorithm>
#include <cmath>

namespace cacheprobe::experiment {
namespace {

ptx::u32 in_32_bits(double share) { return static_cast<ptx::u32>(std::min(std::ceil(share * 0x1p32), 0x1p32 - 1)); }

}  // namespace

ptx::Zipf make_zipf(std::uint64_t ranks, double skew) {
  using ptx::Zipf;
  const double begin = Zipf::exact_ranks + 0.5;
  const double span = std::log(std::max(1.0, (static_cast<double>(ranks) + 0.5) / begin));
  const double rise = 1 - skew;
  const auto weight = [&](int rank) { return static_cast<std::uint64_t>(rank) <= ranks ? std::pow(rank, -skew) : 0; };
  // The weight of the ranks after the exact ones is taken as the integral of r^-skew.
  double total = std::pow(begin, rise) * (rise == 0 ? span : std::expm1(rise * span) / rise);
  for (int rank = 1; rank <= Zipf::exact_ranks; ++rank) total += weight(rank);

  Zipf zipf{.end = (2 * ranks + 1) << (Zipf::fraction_bits - 1), .beyond = {}, .chance = {}, .factor = {}};
  double so_far = 0;
  for (int i = 0; i < Zipf::exact_ranks; ++i) {
    so_far += weight(i + 1);
    zipf.beyond[i] = in_32_bits(static_cast<std::uint64_t>(i) + 1 < ranks ? so_far / total : 1);
  }
  for (int i = 0; i < Zipf::digits; ++i) {
    const double step = std::ldexp(span, -i - 1);
    zipf.factor[i] = in_32_bits(std::exp(-step));
    zipf.chance[i] = in_32_bits(1 / (1 + std::exp(rise * step)));
  }
  return zipf;
}

}  // namespace cacheprobe::experiment
