#include "core/support/lines.h"
#include "results/profile_samples.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using NcuFigures = std::map<std::string, std::pair<double, std::string>>;

constexpr const char* ncu_details = R"txt(==PROF== Connected to process 31 (app)
Elements 4096
[31] app@127.0.0.1
  void fill<int, 2>(T1 *, Context *) (64, 1, 1)x(128, 2, 1), Context 1, Stream 7, Device 1, CC 8.9
    Section: Memory Workload Analysis
    -------------------- ----------- ------------
    Metric Name          Metric Unit Metric Value
    -------------------- ----------- ------------
    Memory Throughput        Gbyte/s       481.06
    L2 Compression Ratio                        0
    Waves Per SM                            1,024
    # SMs                         SM           58
    L2 Hit Rate                    %        50.31
    -------------------- ----------- ------------

    OPT   Est. Speedup: 12%
          On average, each request reads 4
          ------------ ----- --------
          Metric Name  Value Guidance
          ------------ ----- --------
          sm__busy.avg 33.8  Lower it
    ----- ---------------------------

  copy(float *) (1, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 1, CC 8.9
    Section: Command line profiler metrics
    --------------------------------------------------------- ----------- ------------
    Metric Name                                               Metric Unit Metric Value
    --------------------------------------------------------- ----------- ------------
    l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum                 sector        4,096
    l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum      sector        1,024
    lts__unknown.sum                                                           (!) n/a
    --------------------------------------------------------- ----------- ------------
Passes 12
)txt";

NcuFigures ncu_figures(const ProfiledKernel& kernel) {
  NcuFigures figures;
  for (const auto& [name, figure] : kernel.values) figures[name] = {figure.value, figure.unit};
  return figures;
}

std::vector<ProfiledKernel> ncu_kernels(const std::string& text) { return parse_profile(text, "p").kernels; }

// As a web page shows it.
std::string with_blanks_collapsed(std::string_view text) {
  std::string collapsed;
  for (std::string_view word; !(word = next_piece(text, " ")).empty();) collapsed += std::string(word) + " ";
  return collapsed;
}

TEST(NcuText, GivesEachLaunchItsTablesAndNoAdvice) {
  for (const std::string& text : {std::string(ncu_details), with_blanks_collapsed(ncu_details)}) {
    const std::vector<ProfiledKernel> kernels = ncu_kernels(text);
    ASSERT_EQ(kernels.size(), 2U);
    const KernelIdentity& fill = kernels[0].identity;
    EXPECT_EQ(std::tuple(fill.name, fill.grid, fill.block, fill.device, fill.arch, fill.process),
              std::tuple("void fill<int, 2>(T1 *, Context *)", "(64, 1, 1)", "(128, 2, 1)", "device 1", 89, "31"));
    EXPECT_EQ(ncu_figures(kernels[0]), (NcuFigures{{"Memory Throughput", {481.06e9, "byte/second"}},
                                                   {"L2 Compression Ratio", {0, ""}},
                                                   {"Waves Per SM", {1024, ""}},
                                                   {"# SMs", {58, "SM"}},
                                                   {"L2 Hit Rate", {50.31, "%"}}}));
    EXPECT_EQ(kernels[1].identity.launch, "1");
    EXPECT_EQ(kernels[1].values.size(), 2U);
    EXPECT_THAT(kernels[1].absent.at("lts__unknown.sum"), HasSubstr("n/a"));
    const ImportResult result = import_profile(parse_profile(text, "p"), "p");
    EXPECT_EQ(result.run.experiments[0].points[1].metrics.values.at("l1_hit_rate").value, 0.25);
  }
}

TEST(NcuText, OfOlderVersionsHasADateAndNoHeader) {
  const std::string rule = formatted("    {:-<70} {:-<15} {:-<30}\n", "", "", "");
  const ProfiledKernel kernel =
      ncu_kernels("  k(int), 2021-Mar-02 03:37:38, Context 1, Stream 7\n    Section: Launch Statistics\n" + rule +
                  formatted("    {:70} {:>15} {:>30}\n", "Duration", "usecond", "4,25") +
                  formatted("    {:70} {:>15} {:>30}\n", "Threads", "thread", "16 384") + rule + "    WRN   Use 32\n")
          .at(0);
  EXPECT_EQ(kernel.identity.name, "k(int)");
  EXPECT_EQ(ncu_figures(kernel), (NcuFigures{{"Duration", {4250, "nsecond"}}, {"Threads", {16384, "thread"}}}));
}

TEST(NcuText, OfTheRawPageHasListsAndNamesThatRunOn) {
  const std::string long_name = "a__" + std::string(107, 'b');
  const auto row = [](const std::string& name, const char* unit, const char* value) {
    return formatted("  {:110} {:>11} {:>16}\n", name, unit, value);
  };
  const ProfiledKernel kernel =
      ncu_kernels("  k (1, 1, 1)x(1, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n" +
                  row("Metric Name", "Metric Unit", "Metric Value") +
                  formatted("  {:-<110} {:-<11} {:-<16}\n", "", "", "") + row("inst_executed", "inst", "96 (32; 32;") +
                  row("", "", "32)") + row("a__sampled.pct", "%", "") + row(long_name, "sector", "5") +
                  row("c.sum", "", "") + row("a__name", "", "RTX A4500"))
          .at(0);
  EXPECT_EQ(ncu_figures(kernel), (NcuFigures{{"inst_executed", {96, "inst"}}, {long_name + "c.sum", {5, "sector"}}}));
  EXPECT_EQ(kernel.absent.size(), 2U);
}

TEST(NcuText, OfASummaryHasRangesAndTheDeviceAbove) {
  const ProfiledKernel kernel = ncu_kernels(
                                    "  Device 0, CC 9.0\n    k(int *) (8, 1, 1)x(32, 1, 1), Invocations 300\n"
                                    "      Section: Command line profiler metrics\n"
                                    "      ----------- ----------- ------- ------- -------\n"
                                    "      Metric Name Metric Unit Minimum Maximum Average\n"
                                    "      ----------- ----------- ------- ------- -------\n"
                                    "      a__b.sum          Kbyte    1.00    4.00    2.50\n")
                                    .at(0);
  const ProfiledValue& figure = kernel.values.at("a__b.sum");
  EXPECT_EQ(std::tuple(figure.min, figure.max, figure.value), std::tuple(1000, 4000, 2500));
  EXPECT_EQ(std::tuple(kernel.identity.arch, kernel.identity.invocations), std::tuple(90, 300U));
}

TEST(NcuText, MayBeOnlyAPart) {
  EXPECT_EQ(ncu_figures(ncu_kernels("I got:\n  dram__bytes_read.sum   Mbyte   9.55\n").at(0)),
            (NcuFigures{{"dram__bytes_read.sum", {9'550'000, "byte"}}}));
  const std::vector<ProfiledKernel> kernels =
      ncu_kernels("Section: Memory\nL2 Hit Rate % 5\n\nand after step 2\nSection: Memory\nL2 Hit Rate % 70\n");
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_EQ(ncu_figures(kernels[0]), (NcuFigures{{"L2 Hit Rate", {5, "%"}}}));
  EXPECT_EQ(kernels[1].values.at("L2 Hit Rate").value, 70);
}

TEST(NcuText, IsNotSeenInAProgramsOutputBesideAnotherTable) {
  const std::string output = "Section: setup\nBuffers 3\nDevice 0, CC 8.6\n";
  const std::vector<ProfiledKernel> kernels =
      ncu_kernels(output + ncu_csv("8.6", {{"a", "1"}}) + output + "0,9,k,0,8.6,S,b,,2");
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_EQ(ncu_figures(kernels[0]), (NcuFigures{{"a", {1, ""}}, {"b", {2, ""}}}));
  EXPECT_EQ(ncu_kernels(output + tk1_text).size(), 1U);
  EXPECT_EQ(ncu_kernels(ncu_details + ncu_csv("8.6", {{"a", "1"}})).size(), 3U);
}

TEST(NcuText, ThatIsDamagedIsRefusedByItsLine) {
  const auto error = [](const std::string& text) { return input_error([&] { return parse_profile(text, "p"); }); };
  std::string text = ncu_details;
  EXPECT_THAT(error(text.substr(0, text.find("4,096") + 3)), StartsWith("p:29: the row is cut short"));
  EXPECT_THAT(error(text + tk1_text), HasSubstr("both nvprof and Nsight Compute"));
  EXPECT_THAT(error(std::string(text).replace(text.find("Metric Value"), 12, "Metric Val")), HasSubstr("right edge"));
  text.replace(text.find("4,096"), 5, "4,O96");
  EXPECT_THAT(error(text), StartsWith("p:29: `4,O96`"));
}

}  // namespace
}  // namespace cacheprobe::test
