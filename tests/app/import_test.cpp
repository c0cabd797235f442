#include <nlohmann/json.hpp>

#include "results/profile_samples.h"

namespace cacheprobe::test {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class ImportCommand : public testing::Test, protected Scratch {
 protected:
  [[nodiscard]] ProcessResult run(const std::string& content, std::vector<std::string> options = {}) const {
    replace_file(log, content);
    options.insert(options.begin(), {program(), "import", log});
    return run_process(options);
  }

  std::string log = path("board.log");
};

TEST_F(ImportCommand, NamesTheProfilerAndGivesTheFindingsWithinThePage) {
  const ProcessResult result = run(tk1_text);
  EXPECT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_THAT(result.output, AllOf(StartsWith("Figures from nvprof"), HasSubstr("978,969"), HasSubstr("1 skipped"),
                                   HasSubstr("stored as well as loaded"), HasSubstr("no l2_hit_rate")));
  for (const std::string& line : split(result.output, '\n')) EXPECT_LE(line.size(), 100U) << line;
  EXPECT_THAT(run(ncu_csv("8.7", {{"a", "1"}})).output, StartsWith("Figures from Nsight Compute"));
  EXPECT_EQ(run(tk1_text, {"--strict"}).exit_code, 1);
}

TEST_F(ImportCommand, WritesSchema1WithNothingInvented) {
  const Json result = Json::parse(run(tk1_text + nvprof_csv("Unheard of", {{"ipc", "1"}}), {"--json", "-"}).output);
  const Json& points = result["experiments"][0]["points"];
  EXPECT_EQ(result["schema"], 1);
  EXPECT_EQ(result["device"],
            (Json{{"name", "GK20A (0)"}, {"arch", "sm_32"}, {"backend", "gpu"}, {"counters", "nvprof"}}));
  EXPECT_EQ(points[0]["status"], "skipped");
  EXPECT_EQ(points[0]["sass"]["verdict"], "unchecked");
  EXPECT_EQ(points[0]["witnesses"], Json::object());
  EXPECT_EQ(points[0]["metrics"]["l1_hit_rate"],
            (Json{{"value", 0}, {"source", "counter"}, {"from", Json::array({"l1_cache_global_hit_rate"})}}));
  EXPECT_EQ(points[0]["metrics"]["gld_throughput"], (Json{{"value", 2.1534}, {"source", "counter"}, {"unit", "GB/s"}}));
  EXPECT_EQ(points[1]["device"]["arch"], "unknown");
}

TEST_F(ImportCommand, ReadsUtf16) {
  std::string wide = "\xff\xfe";
  for (const char c : std::string_view(tk1_text)) wide += {c, '\0'};
  EXPECT_THAT(run(wide).output, HasSubstr("978,969"));
}

TEST_F(ImportCommand, ExitsWith2ForABadFileAndNeverOverwritesIt) {
  const ProcessResult damaged = run(nvprof_csv("A", {{"ipc", "fast"}}));
  EXPECT_EQ(damaged.exit_code, 2);
  EXPECT_THAT(damaged.errors, HasSubstr("board.log:2: `fast` for ipc is not a number"));
  EXPECT_EQ(run_process({program(), "import", log + ".missing"}).exit_code, 2);
  EXPECT_EQ(run(tk1_text, {"--json", log}).exit_code, 2);
  EXPECT_EQ(read_file(log), tk1_text);
}

}  // namespace
}  // namespace cacheprobe::test
