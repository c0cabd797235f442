// Bulk copies by access and by buffer, from made-up counters.
#include "measuring/bulk_reads.h"

#include "helpers.h"
#include "measuring/by_load.h"

namespace cacheprobe::test {
namespace {

// A load of 1,000 sectors that all miss, beside two copies of 8,000 sectors, of which 500 and 8,000 miss L2.
std::vector<Metrics> load_and_two_copies(const char* policy_of_second, bool tags_work) {
  const std::vector<CountedLoad> loads{
      {.policy = {}, .l1_sectors = 1000},
      {.policy = {}, .passes_l1_by = true, .takes_tag = true},
      {.policy = parse_policy(policy_of_second), .passes_l1_by = true, .takes_tag = true}};
  constexpr std::array reads{1000.0, 8000.0, 8000.0};
  constexpr std::array misses{1000.0, 500.0, 8000.0};
  return by_load(loads, transformed(taggings_for(loads), [&](const Tagging& tagging) {
                   ClassSample sample{.l1_sectors = 1000, .l1_misses = 1000};
                   for (std::size_t i = 0; i < loads.size(); ++i) {
                     const Policy& policy = tagging[i] && (i == 0 || tags_work) ? *tagging[i] : loads[i].policy;
                     const L2Class which = own_class({.policy = policy});
                     for (const L2Class each : std::set{which, which == L2Class::tagged ? which : L2Class::untagged}) {
                       ClassCounts& counts = sample.by_class.at(static_cast<std::size_t>(each));
                       counts.sectors += reads.at(i);
                       counts.near_hits += reads.at(i) - misses.at(i);
                       counts.near_fetches += misses.at(i);
                     }
                   }
                   return ClassSamples{sample};
                 }));
}

TEST(BulkByAccess, HasL2FiguresUnderAnyHintAndNoneOfL1) {
  for (const char* policy : {"default", "L2::evict_first", "L2::evict_last", "L2::evict_normal"}) {
    const std::vector<Metrics> metrics = load_and_two_copies(policy, true);
    EXPECT_EQ(metrics[0].values.at("l2_miss_bytes").value, 32000) << policy;
    EXPECT_EQ(metrics[1].values.at("l2_read_sectors").value, 8000) << policy;
    EXPECT_EQ(metrics[1].values.at("l2_hit_rate").value, 0.9375) << policy;
    EXPECT_EQ(metrics[2].values.at("l2_hit_rate").value, 0) << policy;
    EXPECT_EQ(metrics[1].absent.at("l1_hit_rate"), "a bulk copy passes L1 by");
    const Metrics both = sum_of_loads({&metrics.at(0), &metrics.at(1)});
    EXPECT_EQ(both.values.at("l2_miss_bytes").value, 48000);
    EXPECT_FALSE(both.values.contains("l1_hit_rate"));
  }
}

TEST(BulkByAccess, HasNoFiguresOnAChipThatIgnoresItsTag) {
  const std::vector<Metrics> metrics = load_and_two_copies("default", false);
  EXPECT_THAT(metrics[1].values, testing::IsEmpty());
  EXPECT_THAT(metrics[1].absent.at("l2_hit_rate"), testing::HasSubstr("no tag found"));
}

TEST(BulkByBuffer, WidensOrTakesAwayWhatWindowsCounted) {
  const auto counted = [](double sectors) {
    return Metrics{{{"l2_read_sectors", {sectors, Source::counter, sectors, sectors}},
                    {"l2_hit_rate", {0.5, Source::counter, 0.5, 0.5}}},
                   {}};
  };
  std::vector<Metrics> buffers{counted(900), counted(0)};
  allow_for_bulk_reads({{{"bulk_read_bytes", {0, Source::counter}}}, {}}, buffers);
  EXPECT_EQ(buffers[1].values.at("l2_read_sectors").max, 0);
  allow_for_bulk_reads({{{"bulk_read_bytes", {3200, Source::counter}}}, {}}, buffers);
  EXPECT_EQ(buffers[0].values.at("l2_read_sectors").max, 1000);
  EXPECT_EQ(buffers[0].values.at("l2_hit_rate").min, 0.45);
  EXPECT_EQ(buffers[0].values.at("l2_hit_rate").max, 0.55);
  EXPECT_THAT(buffers[1].values, testing::IsEmpty());
  EXPECT_THAT(buffers[1].absent.at("l2_read_sectors"), testing::HasSubstr("does not tag bulk copies"));
}

}  // namespace
}  // namespace cacheprobe::test
