#include "policy/table.h"

namespace cacheprobe {

const std::vector<Modifier>& policy_table() {
  constexpr Slot cache = Slot::cache_operator;
  constexpr Slot nc = Slot::non_coherent;
  constexpr Slot l1 = Slot::l1_priority;
  constexpr Slot l2 = Slot::l2_prefetch;
  // clang-format off
  static const std::vector<Modifier> table{
    // name                 slot   load   store  sm  intrinsics            excludes      implied  Turing        Ampere
    {"ca",                  cache, true,  false, 20, {"__ldca"},           {l1}, {},     "nc",    "STRONG.CTA", "STRONG.SM",
     "cache at all levels"},
    {"cg",                  cache, true,  true,  20, {"__ldcg", "__stcg"}, {l1}, {},     "",      "STRONG.GPU", "STRONG.GPU",
     "cache in L2, not in L1"},
    {"cs",                  cache, true,  true,  20, {"__ldcs", "__stcs"}, {l1}, {},     "",      "EF",         "EF",
     "streaming: evict first"},
    {"lu",                  cache, true,  false, 20, {"__ldlu"},           {l1}, {"nc"}, "",      "LU",         "LU",
     "last use"},
    {"cv",                  cache, true,  false, 20, {"__ldcv"},           {l1}, {"nc"}, "",      "STRONG.SYS", "STRONG.SYS",
     "fetch again each time"},
    {"wb",                  cache, false, true,  20, {"__stwb"},           {l1}, {},     "",      "STRONG.CTA", "STRONG.SM",
     "write back"},
    {"wt",                  cache, false, true,  20, {"__stwt"},           {l1}, {},     "",      "STRONG.SYS", "STRONG.SYS",
     "write through"},
    {"nc",                  nc,    true,  false, 32, {"__ldg"},            {},   {},     "",      "CONSTANT",   "CONSTANT",
     "read-only data"},
    {"L1::evict_normal",    l1,    true,  true,  70, {},                   {},   {},     "",      "",           "",
     "the usual L1 priority"},
    {"L1::evict_first",     l1,    true,  true,  70, {},                   {},   {},     "",      "EF",         "EF",
     "first out of L1"},
    {"L1::evict_last",      l1,    true,  true,  70, {},                   {},   {},     "",      "EL",         "EL",
     "last out of L1"},
    {"L1::evict_unchanged", l1,    true,  true,  70, {},                   {},   {},     "",      "EU",         "EU",
     "leave the L1 order alone"},
    {"L1::no_allocate",     l1,    true,  true,  70, {},                   {},   {},     "",      "NA",         "NA",
     "take no place in L1"},
    {"L2::64B",             l2,    true,  false, 75, {},                   {},   {},     "",      "LTC64B",     "LTC64B",
     "prefetch 64 bytes"},
    {"L2::128B",            l2,    true,  false, 75, {},                   {},   {},     "",      "LTC128B",    "LTC128B",
     "prefetch 128 bytes"},
    {"L2::256B",            l2,    true,  false, 80, {},                   {},   {},     "",      "",           "LTC256B",
     "prefetch 256 bytes"},
  };
  // clang-format on
  return table;
}

}  // namespace cacheprobe
