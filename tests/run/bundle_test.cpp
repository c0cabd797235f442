#include <nlohmann/json.hpp>

#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "gpu.h"
#include "run/bundle/cross_toolchain.h"
#include "run/bundle/manifest.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

class Bundle : public testing::Test {
 protected:
  // The points of the audit that `bundle` prints.
  nlohmann::json bundled(const std::string& board, const std::string& text) {
    replace_file(config, "launch = { blocks = 1, passes = 16 }\n" + text);
    const ProcessResult result = cacheprobe({"bundle", "--target", board, config, "-o", folder, "--json", "-"});
    EXPECT_LE(result.exit_code, 1) << result.errors;
    return nlohmann::json::parse(result.output)["experiments"][0]["points"];
  }

  TemporaryFolder home;
  std::filesystem::path config = home.path() / "mine.toml";
  std::filesystem::path folder = home.path() / "bundle";
  std::string one_stream = "stream = [{ size = '8KiB', policy = 'cg' }]";
};

struct BoardCase {
  std::string name;
  std::vector<std::string> sass;  // Of ca, cg, cs, lu, cv and nc.
};

class BundleOfBoard : public Bundle, public testing::WithParamInterface<BoardCase> {
 protected:
  void SetUp() override {
    if (GetParam().name == "thor") SKIP_IF_EMULATED();
    if (CrossToolchain(load_target(GetParam().name), kernel_cache()).version().empty())
      GTEST_SKIP() << "no assembler here knows this board; tegra/tools.sh gets one";
  }
};

TEST_P(BundleOfBoard, HasPtxThatItsDriverReadsAndTheSassThatWeExpect) {
  const Target board = load_target(GetParam().name);
  const nlohmann::json points =
      bundled(GetParam().name, "stream = [{ size = '8KiB', policy = ['ca', 'cg', 'cs', 'lu', 'cv', 'nc'] }]");
  for (std::size_t i = 0; i < GetParam().sass.size(); ++i) {
    EXPECT_EQ(points.at(i)["sass"]["accesses"][0]["sass"], GetParam().sass[i]);
    EXPECT_EQ(points.at(i)["sass"]["assembler"].get<std::string>().find("stand-in") != std::string::npos,
              board.arch == 32);
  }
  for (const auto& [name, kernel] : load_manifest(folder).kernels) {
    EXPECT_EQ(kernel.audit.verdict, Verdict::ok) << kernel.audit.reason;
    const std::string ptx = read_file(folder / kernel.file);
    EXPECT_LE(ptx_version_of(ptx), board.newest_ptx);
    EXPECT_THAT(ptx, HasSubstr(formatted(".address_size {}", board.address_bits)));
  }
}

TEST_P(BundleOfBoard, ShowsALoadThatTheAssemblerDeletes) {
  replace_file(config, "launch = { blocks = 1, sink = 'none' }\nstream = [{ size = '8KiB' }]");
  const ProcessResult result = cacheprobe({"bundle", "--target", GetParam().name, config, "-o", folder});
  EXPECT_EQ(result.exit_code, 1) << result.errors;
  EXPECT_THAT(result.output, HasSubstr("removed"));
}

INSTANTIATE_TEST_SUITE_P(
    , BundleOfBoard,
    testing::Values(BoardCase{"tk1", {"LD", "LD.CG", "LD.CS", "LD.CS", "LD.CV"}},
                    BoardCase{"nano", {"LDG.E", "LDG.E.CG", "LDG.E", "LDG.E.CG", "LDG.E.CV", "LDG.E.CI"}},
                    BoardCase{"tx2", {"LDG.E", "LDG.E.CG", "LDG.E", "LDG.E.CG", "LDG.E.CV", "LDG.E.CI"}},
                    BoardCase{"xavier", {"LDG.E.STRONG.CTA", "LDG.E.STRONG.GPU"}},
                    BoardCase{"orin", {"LDG.E.STRONG.SM", "LDG.E.STRONG.GPU"}},
                    BoardCase{"thor", {"LDG.E.STRONG.SM", "LDG.E.STRONG.GPU"}}),
    [](const auto& board) { return board.param.name; });

TEST_F(Bundle, ASmallerModuleGetsItsOwnSizes) {
  SKIP_IF_EMULATED();
  for (const std::string name : {"orin-nano", "orin-nx", "xavier-nx"}) {
    EXPECT_EQ(bundled(name, one_stream).size(), 1U);
    EXPECT_EQ(load_manifest(folder).target.dram_peak_gbs, load_target(name).dram_peak_gbs);
    EXPECT_EQ(load_manifest(folder).target.sms, load_target(name).sms);
  }
}

TEST_F(Bundle, APolicyThatTheBoardLacksIsARow) {
  const nlohmann::json points = bundled("nano", "stream = [{ size = '8KiB', policy = ['cg', 'L1::no_allocate'] }]");
  EXPECT_NE(points.at(0)["status"], "unsupported");
  EXPECT_EQ(points.at(1)["status"], "unsupported");
}

TEST_F(Bundle, IsPredictedForItsBoardWhereThereIsNoGpu) {
  bundled("tk1", "stream = [{ size = '8KiB', policy = ['ca', 'nc'] }]");
  const auto l1_rates = [&](const std::string& opt_in) {
    ASSERT_EQ(cacheprobe({"bundle", folder, "-o", folder, "--set", "launch.l1_opt_in=" + opt_in}).exit_code, 0);
    const auto result = nlohmann::json::parse(cacheprobe({"run", folder, "--json", "-"}).output);
    const nlohmann::json& points = result["experiments"][0]["points"];
    EXPECT_EQ(result["device"]["arch"], "sm_32");
    EXPECT_EQ(points.at(0)["metrics"]["l1_hit_rate"]["value"], opt_in == "true" ? 0.9375 : 0);
    EXPECT_EQ(points.at(1)["metrics"]["l1_hit_rate"]["value"], 0.9375);
  };
  l1_rates("false");
  l1_rates("true");
}

TEST_F(Bundle, FillsItsBoardByTheAssemblersRegistersAndSaysWhereItHasNone) {
  // By the estimate an SM has three of its blocks, and by ptxas 13.0 four.
  replace_file(config, R"(
    stream = [{ pattern = 'random', size = '64KiB', stride = 32 }, { type = 'float4', size = '1MiB' },
              { op = 'store', type = 'float4', size = '1MiB' }])");
  const auto point_of = [](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--json", "-"});
    return nlohmann::json::parse(cacheprobe(arguments).output)["experiments"][0]["points"].at(0);
  };
  const nlohmann::json audited = point_of({"bundle", "--target", "orin", config, "-o", folder});
  const nlohmann::json predicted = point_of({"run", folder});
  EXPECT_EQ(predicted["params"], audited["params"]);
  EXPECT_EQ(predicted["params"]["launch.blocks"], 16 * 4);
  EXPECT_THAT(predicted["findings"].dump(), testing::Not(HasSubstr("occupancy_estimated")));

  const auto give_registers = [&](std::uint64_t registers) {
    Manifest manifest = load_manifest(folder);
    for (auto& [name, kernel] : manifest.kernels) kernel.registers = registers;
    replace_file(folder / manifest_name, manifest_text(manifest));
  };
  give_registers(128);
  EXPECT_EQ(point_of({"run", folder})["params"]["launch.blocks"], 16 * 2);
  give_registers(0);
  EXPECT_THAT(point_of({"run", folder})["findings"].dump(), HasSubstr("occupancy_estimated"));
  EXPECT_THAT(point_of({"run", folder, "--set", "launch.blocks=2"})["findings"].dump(),
              testing::Not(HasSubstr("occupancy_estimated")));
  give_registers(256);
  EXPECT_THAT(cacheprobe({"run", folder}).errors, HasSubstr("damaged"));
}

TEST_F(Bundle, TakesNewSizesButSaysThatANewPolicyNeedsANewBundle) {
  bundled("nano", one_stream);
  EXPECT_EQ(cacheprobe({"run", folder, "--set", "a.size=16KiB"}).exit_code, 0);
  const ProcessResult result = cacheprobe({"run", folder, "--set", "a.policy=cv"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.output, HasSubstr("the bundle has no kernel"));
}

TEST_F(Bundle, MadeAgainDropsItsOldKernelsAndNoFileOfTheUsers) {
  bundled("nano", one_stream);
  const std::filesystem::path old = folder / load_manifest(folder).kernels.begin()->second.file;
  replace_file(folder / "kernels/mine.ptx", "mine");
  bundled("tk1", one_stream);
  EXPECT_FALSE(std::filesystem::exists(old));
  EXPECT_EQ(read_file(folder / "kernels/mine.ptx"), "mine");
  for (const auto& [name, kernel] : load_manifest(folder).kernels)
    EXPECT_TRUE(std::filesystem::exists(folder / kernel.file));
}

TEST_F(Bundle, CarriesAnIndexFile) {
  replace_file(home.path() / "indices.txt", "3\n1\n2\n0\n");
  bundled("nano", "stream = [{ size = '8KiB', pattern = 'indices', file = 'indices.txt' }]");
  std::filesystem::remove(home.path() / "indices.txt");
  const ProcessResult result = cacheprobe({"run", folder});
  EXPECT_EQ(result.exit_code, 0) << result.output << result.errors;
}

TEST_F(Bundle, NamesTheCauseOfAMistakeAndOverwritesNothing) {
  replace_file(config, one_stream);
  const auto error = [](const std::vector<std::string>& arguments) {
    const ProcessResult result = cacheprobe(arguments);
    EXPECT_EQ(result.exit_code, 2) << result.errors;
    return result.errors;
  };
  EXPECT_THAT(error({"bundle", config, "-o", folder, "--target", "h200"}), HasSubstr("must name a board"));
  EXPECT_THAT(error({"bundle", config, "-o", home.path(), "--target", "nano"}), HasSubstr("is no bundle"));
  EXPECT_THAT(error({"run", home.path()}), HasSubstr("no bundle"));
  replace_file(home.path() / manifest_name, "{\"schema\": 1, ");
  EXPECT_THAT(error({"run", home.path()}), HasSubstr("damaged"));
  replace_file(home.path() / manifest_name, R"({"schema": 1, "device_code": "", "target": "name ="})");
  EXPECT_THAT(error({"run", home.path()}), HasSubstr("damaged"));
  replace_file(home.path() / manifest_name, "{\"schema\": 1e27}");
  EXPECT_THAT(error({"run", home.path()}), HasSubstr("not a whole number"));
  replace_file(home.path() / manifest_name, "{\"schema\": 2}");
  EXPECT_THAT(error({"run", home.path()}), HasSubstr("a later cacheprobe"));
}

// The sample is never edited: it stands for the bundles that users keep.
TEST_F(Bundle, Schema1OpensWhole) {
  // A 32-bit program under qemu can list the scratch folder, and not one of the repository's.
  const Scratch copies;
  ASSERT_EQ(run_process({"cp", "-r", source_file("tests/data/formats/bundle-1"), copies.path("sample")}).exit_code, 0);
  const std::filesystem::path sample = copies.path("sample");
  for (const auto& [name, kernel] : load_manifest(sample).kernels)
    EXPECT_EQ(kernel_file(read_file(sample / kernel.file)), kernel.file);
  // A board has no compiler, so a change that makes stored bundles ask to be made again needs a line in CHANGELOG.md.
  EXPECT_EQ(cacheprobe({"run", sample}).exit_code, 0);
  ASSERT_EQ(cacheprobe({"bundle", sample, "-o", folder}).exit_code, 0);
  const auto result = nlohmann::json::parse(cacheprobe({"run", folder, "--json", "-"}).output);
  EXPECT_EQ(result["device"]["name"], "NVIDIA Tegra K1");
  EXPECT_EQ(result["experiments"][0]["config"], read_file(sample / "configs/1/sample.toml"));
  EXPECT_EQ(result["experiments"][0]["points"].at(1)["params"]["a.size"], 4096);
}

TEST_F(Bundle, OfOtherDeviceCodeSaysHowToBringItUpToDate) {
  bundled("nano", one_stream);
  Manifest manifest = load_manifest(folder);
  manifest.device_code = "other";
  replace_file(folder / manifest_name, manifest_text(manifest));
  EXPECT_THAT(cacheprobe({"run", folder}).errors, HasSubstr("cacheprobe bundle"));
  EXPECT_EQ(cacheprobe({"bundle", folder, "-o", folder}).exit_code, 0);
  EXPECT_EQ(cacheprobe({"run", folder}).exit_code, 0);
}

// On this GPU the driver compiles the bundle's old PTX. A path in CACHEPROBE_TEST_BUNDLE spares the machine a clang.
using GpuBundle = GpuTest;

TEST_F(GpuBundle, ForANanoGivesTheKnownAnswersWithoutNvrtc) {
  const TemporaryFolder home;
  std::string folder = environment_variable("CACHEPROBE_TEST_BUNDLE");
  if (folder.empty()) {
    folder = home.path();
    const ProcessResult made = run_process(
        {program(), "bundle", "--target", "nano", source_file("configs/jetson/policies.toml"), "-o", folder});
    if (made.exit_code == 3) GTEST_SKIP() << made.errors;
  }
  const ProcessResult run = run_process({program(), "run", folder, "--counters", "latency", "--strict", "--json", "-"},
                                        {"CACHEPROBE_NVRTC=/nonexistent"});
  ASSERT_EQ(run.exit_code, 0) << run.errors << run.output;
  const auto result = nlohmann::json::parse(run.output);
  for (const nlohmann::json& point : result["experiments"][0]["points"]) {
    if (point["params"]["a.policy"] == "lu") continue;  // It has no known answer in an L2 that cannot be emptied.
    const bool skips_l1 =
        contains(std::array<std::string, 2>{"cg", "cv"}, point["params"]["a.policy"].get<std::string>());
    EXPECT_NEAR(point["metrics"][skips_l1 ? "l2_hit_rate" : "l1_hit_rate"]["value"].get<double>(), 0.9375, 0.01);
  }
}

}  // namespace
}  // namespace cacheprobe::test
