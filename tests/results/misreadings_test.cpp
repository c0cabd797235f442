#include "core/result/readings.h"
#include "results/profile_samples.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Empty if it is not given.
std::string said(const std::string& id, const std::string& text) {
  for (const Finding& finding : imported_point(text).findings) {
    if (finding.id == id) return finding.text;
  }
  return "";
}

TEST(ImportFindings, L2ReadsIncludeMisses) {
  const std::string id = "l2_reads_include_misses";
  EXPECT_THAT(said(id, tk1_text), AllOf(HasSubstr("l2_read_throughput (2.2487 GB/s)"), HasSubstr("2.1534 GB/s"),
                                        HasSubstr("hits and misses alike"), HasSubstr("DRAM")));
  EXPECT_THAT(said(id, nvprof_csv("GP10B", {{"l2_read_transactions", "90"}})), HasSubstr("(90)"));
  EXPECT_EQ(said(id, nvprof_csv("GP10B", {{"l2_read_transactions", "90"}, {"l2_tex_read_hit_rate", "5%"}})), "");
  EXPECT_EQ(said(id, nvprof_csv("GP10B", {{"l2_read_transactions", "0"}})), "");
}

TEST(ImportFindings, KernelAlsoStored) {
  const std::string id = "kernel_also_stored";
  const auto counts = [&](const char* device, const char* loads, const char* stores) {
    return said(
        id, nvprof_csv(device,
                       {{"gld_transactions", loads}, {"gst_transactions", stores}, {"l2_write_transactions", "21"}}));
  };
  EXPECT_THAT(said(id, tk1_text),
              AllOf(HasSubstr("937,500"), HasSubstr("312,500"), HasSubstr("3 to 1"), Not(HasSubstr("Pascal"))));
  EXPECT_THAT(said(id, ncu_csv("8.7", {{counters::load_requests, "5"}, {counters::store_requests, "2"}})),
              HasSubstr("2.5 to 1"));
  EXPECT_THAT(counts("GP10B", "1600", "400"), HasSubstr("Pascal"));
  EXPECT_EQ(counts("GK20A", "600", "0"), "");
  EXPECT_EQ(counts("GK20A", "0", "600"), "");
  EXPECT_EQ(counts("GP10B", "2", "600"), "");
}

TEST(ImportFindings, HitRateIncludesWrites) {
  const std::string id = "hit_rate_includes_writes";
  const SampleFigure stock{"lts__t_sector_hit_rate.pct", "50", "%"};
  EXPECT_THAT(said(id, ncu_csv("8.7", {stock})), HasSubstr("lts__t_sector_hit_rate.pct (50%)"));
  EXPECT_EQ(said(id, ncu_csv("8.7", {stock, {counters::store_requests, "0"}})), "");
  EXPECT_NE(said(id, nvprof_csv("Xavier", {{"global_hit_rate", "50%"}})), "");
  EXPECT_EQ(said(id, nvprof_csv("GP10B", {{"global_hit_rate", "50%"}})), "");
}

TEST(ImportFindings, KeplerSkipsL1) {
  const std::string id = "kepler_skips_l1";
  EXPECT_THAT(said(id, tk1_text), HasSubstr("-dlcm=ca"));
  EXPECT_EQ(said(id, nvprof_csv("GK20A", {{"l1_cache_global_hit_rate", "40%"}})), "");
  EXPECT_EQ(said(id, nvprof_csv("Tesla C2050", {{"l1_cache_global_hit_rate", "0%"}})), "");
}

TEST(ImportFindings, AnImpossibleRateIsNoneOfOurs) {
  const SampleFigure l1_rate{"l1tex__t_sector_pipe_lsu_mem_global_op_ld_hit_rate.pct", "100.2", "%"};
  const std::vector<std::pair<std::string, std::string>> files{
      {"l2_hit_rate", ncu_csv("8.7", {{counters::l2_sectors, "1000"}, {counters::l2_near_hits, "1001"}})},
      {"l2_hit_rate", ncu_csv("9.0", {{counters::l2_sectors, "100"},
                                      {counters::l2_near_hits, "90"},
                                      {counters::l2_far_hits, "60"},
                                      {counters::dram_reads, "0"}})},
      {"l1_hit_rate", ncu_csv("8.7", {{counters::l1_sectors, "100"}, {counters::l1_hits, "150"}})},
      {"l1_hit_rate", ncu_csv("8.7", {l1_rate})},
      {"l2_hit_rate", nvprof_header + std::string("Xavier,k,4,l2_tex_read_hit_rate,R,80%,120%,95%")}};
  for (const auto& [rate, file] : files) {
    EXPECT_THAT(said("impossible_rate", file), HasSubstr("hit_rate")) << file;
    EXPECT_THAT(imported_point(file).metrics.absent.at(rate), HasSubstr("impossible")) << file;
  }
  const std::string all_hit = ncu_csv("8.7", {{counters::l2_sectors, "100"}, {counters::l2_near_hits, "100"}});
  EXPECT_EQ(said("impossible_rate", all_hit), "");
  EXPECT_EQ(imported_point(all_hit).metrics.values.at("l2_hit_rate").value, 1);
}

TEST(ImportFindings, ImpossibleRateNamesEveryStockRateAbove100) {
  const std::string text = said("impossible_rate", ncu_csv("7.5", {{"L2 Hit Rate", "163.20", "%"},
                                                                   {"lts__op_read_hit_rate.pct", "1,875.50", "%"},
                                                                   {"lts__op_write_hit_rate.pct", "100", "%"},
                                                                   {"Efficiency", "400", "%"}}));
  EXPECT_THAT(text, AllOf(HasSubstr("163.2%"), HasSubstr("1875.5%"), Not(HasSubstr("write")), Not(HasSubstr("400"))));
}

TEST(ImportFindings, MeanOfRates) {
  const auto file = [](const std::string& rates, const std::string& sizes) {
    return nvprof_header + ("Xavier,k,10,l2_tex_read_hit_rate,R," + rates + "\n") +
           (sizes.empty() ? "" : "Xavier,k,10,l2_tex_read_transactions,T," + sizes);
  };
  const auto rate = [](const std::string& text) { return imported_point(text).metrics.values.at("l2_hit_rate").value; };
  const std::string unequal = file("0%,100%,90%", "10,910,100");
  EXPECT_THAT(said("mean_of_rates", unequal), HasSubstr("unequal size"));
  EXPECT_THAT(imported_point(unequal).metrics.absent.at("l2_hit_rate"), HasSubstr("unequal size"));

  EXPECT_NE(said("mean_of_rates", file("0%,100%,90%", "")), "");
  EXPECT_EQ(rate(file("0%,100%,90%", "")), 0.9);
  for (const std::string& sound : {file("0%,100%,90%", "1000,1001,1000"), file("90%,90%,90%", "10,910,100")}) {
    EXPECT_EQ(said("mean_of_rates", sound), "");
    EXPECT_EQ(rate(sound), 0.9);
  }
}

}  // namespace
}  // namespace cacheprobe::test
