#include <nlohmann/json.hpp>

#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "core/target/target_file.h"
#include "gpu.h"
#include "results/report/json.h"
#include "results/report/json_reader.h"
#include "results/report/terminal.h"
#include "run/selftest/known_answers.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

std::vector<Config> known_answers_of(const Target& target) {
  return transformed(known_answer_files(source_file("configs"), target), load_config);
}

TEST(KnownAnswerList, PicksByArchitectureAndKindOfMemory) {
  const Scratch scratch;
  std::filesystem::create_directory(scratch.path("selftest"));
  scratch.file(known_answers_list, "# all\na.toml # too\n\nb.toml sm_80\nc.toml card sm_80\nd.toml =sm_90\n");
  const auto names_for = [&](const char* target) {
    return joined(transformed(known_answer_files(scratch.folder.path(), load_target(target)),
                              [](const std::filesystem::path& file) { return file.stem().string(); }),
                  "");
  };
  EXPECT_EQ(names_for("tk1"), "a");
  EXPECT_EQ(names_for("orin"), "ab");
  EXPECT_EQ(names_for("b200"), "abc");
  EXPECT_EQ(names_for("h100"), "abcd");
  scratch.file(known_answers_list, "a.toml hopper\n");
  EXPECT_THAT(input_error([&] { return names_for("h100"); }), HasSubstr("unknown condition `hopper`"));
}

// A point that is unsupported would keep a sound GPU from passing.
TEST(KnownAnswerList, CanBePlannedWholeForEveryTargetWithCaches) {
  for (const auto& [name, target] : known_targets()) {
    if (!target.has_caches()) continue;
    const std::vector<Config> configs = known_answers_of(target);
    EXPECT_TRUE(are_known_answers(configs)) << name;
    for (const Config& config : configs) {
      for (const PlannedPoint& planned : make_plan(config, target).points)
        EXPECT_EQ(planned.unsupported, "") << name << " " << config.name;
    }
  }
}

TEST(SelfTestResult, IsNoPassWithoutCountersAndReadsBack) {
  RunResult run = load_result(source_file("tests/data/formats/result-1.json"));
  run.self_test = {.driver = "13.0", .host = "Linux", .target = "schema = 1\n"};
  run.conditions.method = Method::counters;
  for (ExperimentResult& experiment : run.experiments) {
    for (PointResult& point : experiment.points) point.status = Status::pass;
  }
  const auto expect_verdict = [&](int code, const char* word) {
    EXPECT_EQ(exit_code(run, false), code);
    EXPECT_THAT(terminal_report(run, {}), HasSubstr(formatted("\n{}: ", word)));
    EXPECT_EQ(nlohmann::json::parse(json_report(run))["selftest"]["verdict"], lowercase(word));
  };
  expect_verdict(0, "PASS");
  EXPECT_EQ(parse_result(json_report(run), "").self_test.value().target, "schema = 1\n");
  run.conditions.method = Method::latency;
  expect_verdict(3, "INCOMPLETE");
  run.conditions.method = Method::counters;
  PointResult& first = run.experiments.at(0).points.at(0);
  for (const Status status : {Status::skipped, Status::unsupported, Status::predicted}) {
    first.status = status;
    expect_verdict(3, "INCOMPLETE");
  }
  first.status = Status::fail;
  expect_verdict(1, "FAIL");
}

TEST(SelfTestCommand, NeedsAGpuAndItsOwnBundle) {
  const Scratch scratch;
  const ProcessResult result = cacheprobe({"selftest", "--json", scratch.path("out.json")});
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_THAT(result.errors, HasSubstr("selftest measures the GPU at hand"));
  EXPECT_FALSE(std::filesystem::exists(scratch.path("out.json")));
  const ProcessResult other =
      cacheprobe({"selftest", scratch.file("mine.toml", ""), "--json", scratch.path("out.json")});
  EXPECT_EQ(other.exit_code, 2);
  EXPECT_THAT(other.errors, HasSubstr("no bundle of the known answers"));
}

class GpuSelfTest : public CounterTest, protected Scratch {};

TEST_F(GpuSelfTest, PassesAndDescribesTheGpu) {
  const ProcessResult result = cacheprobe_on_gpu({"selftest", "--json", path("out.json")});
  EXPECT_EQ(result.exit_code, 0) << result.output << result.errors;
  const RunResult run = load_result(path("out.json"));
  EXPECT_EQ(run.experiments.size(), known_answers_of(gpu()).size());
  EXPECT_EQ(load_target(file("gpu.toml", run.self_test.value().target)).l2_bytes, gpu().l2_bytes);
}

}  // namespace
}  // namespace cacheprobe::test
