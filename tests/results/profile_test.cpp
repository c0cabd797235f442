#include "results/import/transcript.h"
#include "results/profile_samples.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::vector<ProfiledKernel> kernels_in(const std::string& text) { return parse_profile(text, "p").kernels; }
std::string refusal(const std::string& text) {
  return input_error([&] { return parse_profile(text, "p"); });
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

TEST(NvprofText, JoinsAKernelsEventsAndMetricsAndSkipsTheProgramsOutput) {
  for (const char* end : {"\n", "\r\n", "\r", "  \n", "\u00a0\n"}) {
    const std::vector<ProfiledKernel> kernels = kernels_in(replaced(tk1_text, "\n", end));
    ASSERT_EQ(kernels.size(), 1U);
    const ProfiledKernel& kernel = kernels[0];
    EXPECT_EQ(kernel.identity.name, "lookup(unsigned char const *, int)");
    EXPECT_EQ(kernel.identity.device, "GK20A (0)");
    EXPECT_EQ(kernel.values.size(), 10U);
    EXPECT_EQ(kernel.values.at("elapsed_cycles_sm").value, 11'829'920);
    EXPECT_EQ(kernel.values.at("gld_throughput").value, 2.1534);
    EXPECT_EQ(kernel.values.at("gld_throughput").unit, "GB/s");
    EXPECT_EQ(kernel.values.at("l2_utilization").value, 1);
    EXPECT_FALSE(kernel.values.at("gld_transactions").min);
  }
}

TEST(NvprofText, TakesTheMeanAndNotTheTotalOfEachKernelOnEachDevice) {
  const std::vector<ProfiledKernel> kernels = kernels_in(
      "Invocations Event Name Min Max Avg Total\n"
      "Device \"A (0)\"\n Kernel: one\n 4 branch 10 40 20 80\n Kernel: two\n 1 branch 7 7 7 7\n"
      "Device \"A (1)\"\n Kernel: one\n 4 branch 1.5e+10 1.5e+10 1.5e+10 6e+10\n");
  ASSERT_EQ(kernels.size(), 3U);
  const ProfiledValue& branch = kernels[0].values.at("branch");
  EXPECT_EQ(std::tuple(branch.min, branch.max, branch.value), std::tuple(10, 40, 20));
  EXPECT_EQ(kernels[0].identity.invocations, 4U);
  EXPECT_EQ(kernels[1].identity.name, "two");
  EXPECT_EQ(kernels[2].values.at("branch").value, 1.5e10);
}

TEST(NvprofText, RefusesADamagedRowByItsLine) {
  for (const char* damaged :
       {"937500      937500", "937500 937500 93", "937 500 937 500 937 500", "937500 937500 9x"}) {
    EXPECT_THAT(refusal(replaced(tk1_text, "937500      937500      937500", damaged)), StartsWith("p:15: "))
        << damaged;
  }
  EXPECT_THAT(refusal(replaced(tk1_text, "2.1534GB/s\n", "2.15\n")), StartsWith("p:13: "));
}

TEST(NvprofCsv, KeepsRunsApart) {
  const std::string first = nvprof_csv("A", {{"ipc", "1"}});
  EXPECT_EQ(kernels_in(first + nvprof_csv("A", {{"ipc", "2"}})).at(1).values.at("ipc").value, 2);
  EXPECT_EQ(kernels_in(first + nvprof_csv("A", {{"cf_issued", "2"}})).size(), 1U);
  EXPECT_EQ(kernels_in("==1== a\n" + first + "==2== a\n" + nvprof_csv("A", {{"cf_issued", "2"}})).size(), 2U);
}

TEST(NvprofCsv, ConvertsNoThroughputBetweenPrefixes) {
  const ProfiledValue rate =
      kernels_in(nvprof_header + std::string("A,k,2,x_throughput,X,900.5MB/s,1.5GB/s,1.25GB/s"))[0].values.at(
          "x_throughput");
  EXPECT_EQ(std::tuple(rate.value, rate.unit, rate.max), std::tuple(1.25, "GB/s", 1.5));
  EXPECT_FALSE(rate.min);
}

TEST(NvprofCsv, RefusesAFirstRowCutShort) {
  EXPECT_THAT(refusal(nvprof_header + std::string("A,k,1,a_b\nA,k,1,c_d,X,1,1,1\n")), StartsWith("p:2: "));
}

TEST(NvprofCsv, HasNoNumberForAnOverflow) {
  const ProfiledKernel kernel = kernels_in(nvprof_header + std::string("A,k,2,a_b,X,5,<OVERFLOW>,7\n"))[0];
  EXPECT_TRUE(kernel.values.empty());
  EXPECT_THAT(kernel.absent.at("a_b"), HasSubstr("<OVERFLOW>"));
}

TEST(NvprofCsv, ReadsDecimalCommasBetweenSemicolonsOrQuotesOnly) {
  const auto rate = [](const std::string& text) { return kernels_in(text)[0].values.at("r").value; };
  EXPECT_EQ(rate(replaced(nvprof_header, ",", ";") + "A;k(a, b);1;r;R;12,5%;12,5%;12,5%;;\n;;;;;;;\n"), 12.5);
  EXPECT_EQ(rate(nvprof_csv("A", {{"r", "\"12,5 %\""}})), 12.5);
  EXPECT_THAT(refusal(nvprof_csv("A", {{"r", "12,5%"}})), AllOf(StartsWith("p:2: "), HasSubstr("needs quotes")));
}

TEST(NcuCsv, ReadsUnitsInAnyLetterCase) {
  const ProfiledKernel kernel =
      kernels_in(ncu_csv("8.7", {{"a", "4.19", "mbyte"}, {"b", "4.19", "MBYTE"}, {"c", "1.5", "MSECOND"}}))[0];
  EXPECT_EQ(kernel.find("a")->value, 4'190'000);
  EXPECT_EQ(kernel.find("b")->value, 4'190'000);
  EXPECT_EQ(kernel.find("b")->unit, "byte");
  EXPECT_EQ(kernel.find("c")->value, 1'500'000);
}

TEST(NcuCsv, BringsScaledUnitsToBaseUnits) {
  const ProfiledKernel kernel = kernels_in(ncu_csv(
      "8.7", {{"a", "33.56", "Mbyte"}, {"b", "45.12", "usecond"}, {"c", "1.5", "ms"}, {"d", "2.5", "Gbyte/s"}}))[0];
  const auto read = [&](const char* name) { return std::pair(kernel.find(name)->value, kernel.find(name)->unit); };
  EXPECT_EQ(read("a"), std::pair(33'560'000.0, std::string("byte")));
  EXPECT_EQ(read("b"), std::pair(45'120.0, std::string("nsecond")));
  EXPECT_EQ(read("c"), std::pair(1'500'000.0, std::string("nsecond")));
  EXPECT_EQ(read("d"), std::pair(2.5e9, std::string("byte/second")));
  EXPECT_EQ(kernel.identity.arch, 87);
}

TEST(NcuCsv, ReadsThousandsAsTheRestOfTheFileHasThem) {
  const auto file = [](const char* count, const char* other) {
    return ncu_csv("8.7", {{"x__n.sum", count, "sector"}, {"x__r.pct", other, "%"}});
  };
  for (const auto& [count, other] :
       {std::pair("312,500", "1.25"), std::pair("312,500", "1"), std::pair("312.500", "1,25"),
        std::pair("312.500", "1"), std::pair("312,500", "1,25"), std::pair("312 500", "1"),
        std::pair("312\u202f500", "1,25"), std::pair("3,12,500", "1")}) {
    EXPECT_EQ(kernels_in(file(count, other))[0].values.at("x__n.sum").value, 312'500) << count;
  }
  EXPECT_THAT(refusal(file("312.000", "1")), AllOf(StartsWith("p:2: "), HasSubstr("thousands separator")));
  EXPECT_THAT(refusal(ncu_csv("8.7", {{"x__n.avg", "312.500", "cycle"}})), HasSubstr("thousands separator"));
  EXPECT_THAT(refusal(file("31,25,0", "1")), HasSubstr("is not a number"));
}

TEST(NcuCsv, KeepsBothFiguresOfALabelButNotOfACounter) {
  const ProfiledKernel kernel =
      kernels_in(ncu_csv("9", {{"Load", "40", "%"}, {"Load", "7", "byte"}, {"Mode", "PreferNone"}, {"x", "n/a"}}))[0];
  EXPECT_EQ(kernel.values.at("Load").value, 40);
  EXPECT_EQ(kernel.values.at("Load (Memory)").value, 7);
  EXPECT_THAT(kernel.absent.at("Mode"), HasSubstr("PreferNone"));
  EXPECT_THAT(kernel.absent.at("x"), HasSubstr("n/a"));
  EXPECT_THAT(refusal(ncu_csv("9", {{"x__n.sum", "1"}, {"x__n.sum", "2"}})), StartsWith("p:3: "));
}

TEST(NcuCsv, TakesATotalButNoSingleInstance) {
  const ProfiledKernel kernel = kernels_in(ncu_csv("8.7", {{"a", "7 (3; 4)", "inst"}, {"b", "3; 4", "inst"}}))[0];
  EXPECT_EQ(kernel.values.at("a").value, 7);
  EXPECT_THAT(kernel.absent.at("b"), HasSubstr("list of instances"));
}

TEST(NcuCsv, SkipsRulesAndRefusesARowCutShort) {
  const std::string text =
      "ID,Kernel Name,Metric Name,Metric Unit,Metric Value,Rule Name,Rule Type\n"
      "0,k,a,%,5\n0,k,,,,Bottleneck,OPT\n1,k,a,%,6,\nsum, mean\n";
  const std::vector<ProfiledKernel> kernels = kernels_in(text);
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_EQ(kernels[0].values.size() + kernels[0].absent.size(), 1U);
  EXPECT_EQ(kernels[1].values.at("a").value, 6);
  EXPECT_THAT(refusal(text + "1,k,b,%,\"12"), StartsWith("p:6: the row is cut short"));
  EXPECT_THAT(refusal(text + "1,k,b,%,12,5"), StartsWith("p:6: "));
}

TEST(NcuCsv, ReadsASummaryOfEachKernel) {
  const ProfiledKernel kernel =
      kernels_in("Kernel Name,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\nk,3,a,Kbyte,1,4,2.5\n")[0];
  const ProfiledValue& figure = kernel.values.at("a");
  EXPECT_EQ(std::tuple(figure.min, figure.max, figure.value), std::tuple(1000, 4000, 2500));
  EXPECT_EQ(kernel.identity.invocations, 3U);
}

TEST(NcuCsv, ReadsTheRawPageByItsRowOfUnits) {
  const std::string header = "ID,Kernel Name,Device,CC,device__attribute_display_name,dram__bytes_read.sum\n";
  const std::string rows = "0,k,0,8.7,Orin,1.50\n1,k,0,8.7,Orin,2.25\n";
  const std::vector<ProfiledKernel> kernels =
      kernels_in("==PROF== Connected\n" + header + ",,,,,Kbyte\n,,,,,\n" + rows);
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_EQ(kernels[1].values.at("dram__bytes_read.sum").value, 2250);
  EXPECT_EQ(kernels[1].identity.device, "Orin (0)");
  EXPECT_EQ(
      kernels_in("ID,KERNEL NAME,DRAM__BYTES_READ.SUM\n,,byte\n0,k,7\n").at(0).values.at("dram__bytes_read.sum").value,
      7);
  EXPECT_THAT(refusal(header + rows), StartsWith("p:2: the row of units"));
  EXPECT_THAT(refusal(header + ",,,,,byte\n,,,,,Kbyte\n" + rows), StartsWith("p:3: "));
  EXPECT_THAT(refusal(header + ",,,,,byte\n0,k,0,new,Orin,1\n"), HasSubstr("no compute capability"));
}

TEST(NcuCsv, ReadsPointsBetweenThousandsBesideDecimalPoints) {
  const ProfiledKernel kernel = kernels_in(ncu_csv("8.6", {{"device__attribute_max_threads", "1.024"},
                                                           {"a__bytes.sum", "2.097152", "Mbyte"},
                                                           {"a__time.sum", "8.250000", "us"},
                                                           {"a__requests.sum", "64.000"},
                                                           {"a__cycles.max", "18.240", "cycle"}}))[0];
  EXPECT_EQ(kernel.values.at("device__attribute_max_threads").value, 1024);
  EXPECT_EQ(kernel.values.at("a__bytes.sum").value, 2'097'152);
  EXPECT_EQ(kernel.values.at("a__time.sum").value, 8250);
  EXPECT_EQ(kernel.values.at("a__requests.sum").value, 64'000);
  EXPECT_EQ(kernel.values.at("a__cycles.max").value, 18'240);
}

TEST(NcuCsv, HasNoFigureForInstancesWithNoTotal) {
  const ProfiledKernel kernel = kernels_in(ncu_csv("8.7", {{"a", "(0; 0.5; 2)", "%"}, {"b", "2.5 (0; 5)", "%"}}))[0];
  EXPECT_THAT(kernel.absent.at("a"), HasSubstr("list of instances"));
  EXPECT_EQ(kernel.values.at("b").value, 2.5);
}

TEST(NcuCsv, PassesOverATableOfGpusButNotARowCutShort) {
  const std::string before = ncu_csv("8.6", {{"a", "1"}}) + "\"GPU ID\",\"GPU Name\",\"CPUs\"\n\"0\",\"A4\",\"0-7\"\n";
  const std::string row = "0,9,k,0,8.6,Launch,b,,16\n";
  EXPECT_EQ(kernels_in(before + row).at(0).values.at("b").value, 16);
  EXPECT_THAT(refusal(before + "\"0\",\"9\",\"k\"\n"), StartsWith("p:5: the row is cut short"));
  EXPECT_THAT(refusal(before + row + "\"1\",\"8\",\"k\"\n"), StartsWith("p:6: the row is cut short"));
}

TEST(NcuCsv, TakesTheCounterFromALabelThatNamesIt) {
  EXPECT_EQ(kernels_in(ncu_csv("9", {{"L2 Hit Rate (lts__x.pct)", "5", "%"}}))[0].values.at("lts__x.pct").value, 5);
}

TEST(NvprofText, KeepsAKernelWholeWhereOneFigureHasFewerInvocations) {
  const std::vector<ProfiledKernel> kernels = kernels_in(
      "Invocations Event Name Min Max Avg\nDevice \"A (0)\"\n Kernel: k\n 7 a_b 1 1 1\n 8 c_d 2 2 2\n 7 e_f 3 3 3\n");
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_EQ(kernels[0].values.size(), 3U);
  EXPECT_EQ(kernels[0].identity.invocations, 8U);
}

TEST(Profile, HasLimits) {
  EXPECT_THAT(refusal(std::string((1U << 24U) + 1, ',')), HasSubstr("16 MiB"));
  Transcript full;
  full.figure_count = most_profiled_figures;
  PrintedKernel& kernel = full.add_kernel({.name = "k"}, {"p"});
  EXPECT_THAT(input_error([&] { full.add_figure(kernel, {}); }), HasSubstr("4,000,000 figures"));
  full.kernels.resize(most_profiled_kernels);
  EXPECT_THAT(input_error([&] { full.add_kernel({.name = "k"}, {"p"}); }), HasSubstr("100,000 kernels"));
}

TEST(Profile, SaysWhatAFileWithNoFiguresIs) {
  EXPECT_THAT(refusal(""), HasSubstr("no figures found"));
  EXPECT_THAT(refusal(nvprof_header), HasSubstr("no figures found"));
  EXPECT_THAT(refusal("hello\n==ERROR== ERR_NVGPUCTRPERM"), AllOf(StartsWith("p:2: "), HasSubstr("ERR_NVGPUCTRPERM")));
  EXPECT_THAT(refusal("  Section: Memory\n"), HasSubstr("no table of metrics"));
  EXPECT_THAT(refusal("\"Kernel Name\",\"k\",\n\"Address\",\"Source\",\"# Samples\"\n"),
              AllOf(HasSubstr("source page"), HasSubstr("--page raw")));
  EXPECT_THAT(refusal("Launch Settings\nLaunch Attribute   Value\n"), HasSubstr("session page"));
  EXPECT_THAT(refusal("Time(%) Time Calls Avg\n"), HasSubstr("with --metrics"));
  EXPECT_THAT(refusal("Device,Context,Stream,Kernel,ipc\n"), HasSubstr("--print-gpu-trace"));
  EXPECT_THAT(refusal(std::string("NVR\0\1", 5)), HasSubstr("not text"));
  EXPECT_THAT(refusal(replaced(nvprof_header, ",\"Avg\"", "")), HasSubstr("no column `avg`"));
  EXPECT_THAT(refusal(tk1_text + ncu_csv("9", {})), HasSubstr("both nvprof and Nsight Compute"));
}

}  // namespace
}  // namespace cacheprobe::test
