#include "core/policy/table.h"

namespace cacheprobe::inline core {

const std::vector<Modifier>& policy_table() {
  constexpr Slot order = Slot::ordering;
  constexpr Slot cache = Slot::cache_operator;
  constexpr Slot nc = Slot::non_coherent;
  constexpr Slot l1 = Slot::l1_priority;
  constexpr Slot level = Slot::prefetch_level;
  constexpr Slot l2 = Slot::l2_priority;
  constexpr Slot size = Slot::l2_prefetch;
  constexpr Op ld = Op::load;
  constexpr Op st = Op::store;
  constexpr Op pf = Op::prefetch;
  constexpr Op cp = Op::cp_async;
  constexpr Op bk = Op::bulk;
  constexpr Op tn = Op::bulk_tensor;
  constexpr Op bp = Op::bulk_prefetch;
  constexpr Op at = Op::atom;
  constexpr Op rd = Op::red;
  // clang-format off
  static const std::vector<Modifier> table{
    // name                 slot   on                sm  intrinsics            excludes                     implied by
    //   Kepler  Maxwell  Turing        Ampere        meaning
    {"volatile",            order, {ld, st},         10, {},                   {cache, nc, l1, l2}, {},     "",
       "CV/WT", "CV/WT", "STRONG.SYS", "STRONG.SYS", "never removed or merged"},
    {"relaxed.cta",         order, {ld, st, at, rd}, 70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.CTA", "STRONG.SM",  "coherent in the block"},
    {"relaxed.cluster",     order, {ld, st, at, rd}, 90, {},                   {cache, nc}, {},             "",
       "",      "",      "",           "STRONG.GPU", "coherent in the cluster"},
    {"relaxed.gpu",         order, {ld, st, at, rd}, 70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.GPU", "STRONG.GPU", "coherent in the GPU"},
    {"relaxed.sys",         order, {ld, st, at, rd}, 70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.SYS", "STRONG.SYS", "coherent in the system"},
    {"acquire.cta",         order, {ld, at},         70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.CTA", "STRONG.SM",  "acquires in the block"},
    {"acquire.cluster",     order, {ld, at},         90, {},                   {cache, nc}, {},             "",
       "",      "",      "",           "STRONG.GPU", "acquires in the cluster"},
    {"acquire.gpu",         order, {ld, at},         70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.GPU", "STRONG.GPU", "acquires in the GPU"},
    {"acquire.sys",         order, {ld, at},         70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.SYS", "STRONG.SYS", "acquires in the system"},
    {"release.cta",         order, {st, at, rd},     70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.CTA", "STRONG.SM",  "releases in the block"},
    {"release.cluster",     order, {st, at, rd},     90, {},                   {cache, nc}, {},             "",
       "",      "",      "",           "STRONG.GPU", "releases in the cluster"},
    {"release.gpu",         order, {st, at, rd},     70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.GPU", "STRONG.GPU", "releases in the GPU"},
    {"release.sys",         order, {st, at, rd},     70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.SYS", "STRONG.SYS", "releases in the system"},
    {"acq_rel.cta",         order, {at},             70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.CTA", "STRONG.SM",  "does both in the block"},
    {"acq_rel.cluster",     order, {at},             90, {},                   {cache, nc}, {},             "",
       "",      "",      "",           "STRONG.GPU", "does both in the cluster"},
    {"acq_rel.gpu",         order, {at},             70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.GPU", "STRONG.GPU", "does both in the GPU"},
    {"acq_rel.sys",         order, {at},             70, {},                   {cache, nc}, {},             "",
       "",      "",      "STRONG.SYS", "STRONG.SYS", "does both in the system"},
    {"ca",                  cache, {ld, cp},         20, {"__ldca"},           {l1}, {},                    "nc",
       "",      "",      "STRONG.CTA", "STRONG.SM",  "cache at all levels"},
    {"cg",                  cache, {ld, st, cp},     20, {"__ldcg", "__stcg"}, {l1}, {},                    "",
       "CG",    "CG",    "STRONG.GPU", "STRONG.GPU", "cache in L2, not in L1"},
    {"cs",                  cache, {ld, st},         20, {"__ldcs", "__stcs"}, {l1}, {},                    "",
       "CS",    "/CS",   "EF",         "EF",         "streaming: evict first"},
    {"lu",                  cache, {ld},             20, {"__ldlu"},           {l1}, {"nc"},                "",
       "CS",    "CG",    "LU",         "LU",         "last use"},
    {"cv",                  cache, {ld},             20, {"__ldcv"},           {l1}, {"nc"},                "",
       "CV",    "CV",    "STRONG.SYS", "STRONG.SYS", "fetch again each time"},
    {"wb",                  cache, {st},             20, {"__stwb"},           {l1}, {},                    "",
       "",      "",      "STRONG.CTA", "STRONG.SM",  "write back"},
    {"wt",                  cache, {st},             20, {"__stwt"},           {l1}, {},                    "",
       "WT",    "WT",    "STRONG.SYS", "STRONG.SYS", "write through"},
    {"nc",                  nc,    {ld},             32, {"__ldg"},            {}, {},                      "",
       "",      "CI",    "CONSTANT",   "CONSTANT",   "read-only data"},
    {"L1::evict_normal",    l1,    {ld, st},         70, {},                   {}, {},                      "",
       "",      "",      "",           "",           "the usual L1 priority"},
    {"L1::evict_first",     l1,    {ld, st},         70, {},                   {}, {},                      "",
       "",      "",      "EF",         "EF",         "first out of L1"},
    {"L1::evict_last",      l1,    {ld, st},         70, {},                   {}, {},                      "",
       "",      "",      "EL",         "EL",         "last out of L1"},
    {"L1::evict_unchanged", l1,    {ld, st},         70, {},                   {}, {},                      "",
       "",      "",      "EU",         "EU",         "leave the L1 order alone"},
    {"L1::no_allocate",     l1,    {ld, st},         70, {},                   {}, {},                      "",
       "",      "",      "NA",         "NA",         "take no place in L1"},
    {"L1",                  level, {pf},             20, {},                   {l2}, {},                    "",
       "PF1",   "PF1",   "PF1",        "PF1",        "prefetch into L1"},
    {"L2",                  level, {pf, Op::discard}, 20, {},                   {l2}, {},                    "",
       "PF2",   "PF2",   "PF2",        "PF2",        "prefetch into L2"},
    {"L2::evict_normal",    l2,    {ld, st, pf, cp, bk, tn, bp, at, rd, Op::applypriority}, 80, {}, {}, {}, "",
       "",      "",      "",           "",           "the usual L2 priority"},
    {"L2::evict_first",     l2,    {ld, st, cp, bk, tn, bp, at, rd},     80, {}, {}, {},    "",
       "",      "",      "",           "",           "first out of L2"},
    {"L2::evict_last",      l2,    {ld, st, pf, cp, bk, tn, bp, at, rd}, 80, {}, {}, {},    "",
       "",      "",      "",           "",           "last out of L2"},
    {"L2::evict_unchanged", l2,    {ld, st, cp, bk, tn, bp, at, rd},     80, {}, {}, {},    "",
       "",      "",      "",           "",           "leave the L2 order alone"},
    {"L2::64B",             size,  {ld, cp, tn},     75, {},                   {}, {},                      "",
       "",      "",      "LTC64B",     "LTC64B",     "prefetch 64 bytes"},
    {"L2::128B",            size,  {ld, cp, tn},     75, {},                   {}, {},                      "",
       "",      "",      "LTC128B",    "LTC128B",    "prefetch 128 bytes"},
    {"L2::256B",            size,  {ld, cp, tn},     80, {},                   {}, {},                      "",
       "",      "",      "",           "LTC256B",    "prefetch 256 bytes"},
  };
  // clang-format on
  return table;
}

std::string Modifier::sass(int arch, Op op) const {
  const std::string& both =
      arch < 50 ? sass_kepler : (arch < 70 ? sass_maxwell : (arch < 80 ? sass_turing : sass_ampere));
  const std::size_t slash = both.find('/');
  if (slash == std::string::npos) return both;
  return operation(op).stores() ? both.substr(slash + 1) : both.substr(0, slash);
}

}  // namespace cacheprobe::inline core
