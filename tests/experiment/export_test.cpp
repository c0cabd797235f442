#include "experiment/streams/export/export.h"

#include "code/audit/inspect.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "cuda/disassemble.h"
#include "cuda/toolkit.h"
#include "experiment/streams/compile.h"
#include "gpu.h"
#include "helpers.h"
#include "results/import/import.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

std::string exported_config() { return source_file("tests/data/code/exported.toml"); }

// Runs shell commands in the folder, with nvcc and ncu on the path.
ProcessResult with_toolkit(const std::string& script, const TemporaryFolder& folder) {
  const std::string tools = find_toolkit_file("CACHEPROBE_NVCC", {"nvcc"}, cuda_package("cuda-nvcc")).parent_path();
  return run_process({"sh", "-ec", "cd \"$0\"\n" + script, folder.path()},
                     {"PATH=" + tools + ":" + environment_variable("PATH")});
}

class Export : public testing::TestWithParam<int>, protected Scratch {};

TEST_P(Export, CompilesAndKeepsEveryAccess) {
  ASSERT_EQ(
      cacheprobe({"export", exported_config(), "--point", std::to_string(GetParam()), "-o", path("p.cu")}).exit_code,
      0);
  const Plan plan = make_plan(load_config(exported_config()), load_target("h200"));
  InspectRequest request{
      .files = {path("p.cu")}, .archs = {"sm_90"}, .kernels = {"probe_"}, .nvcc_flags = {"-Werror=all-warnings"}};
  for (const Stream& stream : plan.points.at(static_cast<std::size_t>(GetParam() - 1)).point.streams)
    request.required.emplace_back(
        formatted("{} {} in-loop", name_of(stream.access.op), stream.prefetches() ? "" : stream.access.policy.name()));
  const PointResult kernel = inspect_code(request).experiments.at(0).points.at(0);
  EXPECT_EQ(kernel.status, Status::pass) << joined(kernel.reasons, "; ");
}

// The lines of a kernel's instructions, less the numbers of labels, which count through the whole cubin.
std::vector<std::string> instructions_of(const std::string& kernel, const std::string& cubin) {
  const std::string listing = disassemble(cubin, 90, kernel_cache());
  const std::size_t start = listing.find("\n.text." + kernel + ":");
  std::vector<std::string> instructions;
  for (const std::string& line : split(listing.substr(start, listing.find("\n//---", start) - start), '\n')) {
    if (line.starts_with("/*")) instructions.push_back(line.substr(0, line.find(".L_x_")));
  }
  return instructions;
}

TEST_P(Export, BuildsByItsOwnCommandIntoTheSassThatRunMeasures) {
  const Plan plan = make_plan(load_config(exported_config()), load_target("h200"));
  const auto number = static_cast<std::size_t>(GetParam());
  const std::string source = export_point(plan, number, "p.cu");
  file("p.cu", source);
  const std::size_t command = source.find("nvcc -");
  const ProcessResult built =
      with_toolkit(source.substr(command, source.find('\n', command) - command) + " --keep", folder);
  ASSERT_EQ(built.exit_code, 0) << built.errors;

  const Kernel kernel = generate_kernel(plan.points.at(number - 1).point);
  EXPECT_THAT(source, HasSubstr(formatted(" -k {} ", kernel.name)));
  const std::vector<std::string> ours =
      instructions_of(kernel.name, compile_source(program_source({&kernel}), 90, kernel_cache()).cubin);
  ASSERT_GT(ours.size(), 100U);
  EXPECT_EQ(instructions_of(kernel.name, read_file(path("p.sm_90.cubin"))), ours);
}
INSTANTIATE_TEST_SUITE_P(, Export, testing::Range(1, 7));

TEST(ExportErrors, NameWhatToDo) {
  const Plan plan = plan_of("stream = [{ size = [64, 128], type = 'v4.f64' }]");
  EXPECT_THAT(input_error([&] { return export_point(plan, {}, "p.cu"); }), HasSubstr("--point"));
  EXPECT_THAT(input_error([&] { return export_point(plan, 3, "p.cu"); }), HasSubstr("has 2 points"));
  EXPECT_THAT(input_error([&] { return export_point(plan, 1, "p.cu"); }), HasSubstr("sm_100"));
}

class GpuExport : public CounterTest, protected Scratch {
 protected:
  // By the commands in the file's own comment.
  Metrics profiled(const std::string& source, bool builds, const std::string& argument) {
    std::string script;
    for (const std::string& line : split(source, '\n')) {
      if (line.starts_with("//   m=") || (builds && line.starts_with("//   nvcc"))) script += line.substr(2) + "\n";
      if (line.starts_with("//   ncu "))
        script += "ncu --csv --print-units base --log-file log" + line.substr(8) + argument + "\n";
    }
    const ProcessResult result = with_toolkit(script, folder);
    EXPECT_EQ(result.exit_code, 0) << result.errors;
    return import_file(path("log")).run.experiments.at(0).points.at(0).metrics;
  }
};

TEST_F(GpuExport, GetsOurCountsFromNsightCompute) {
  const Plan plan = make_plan(load_config(exported_config()), gpu());
  const std::vector<PointResult> ours =
      run_of({load_config(exported_config())}, Counters::cupti).experiments.at(0).points;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const std::string source = export_point(plan, i + 1, "probe.cu");
    file("probe.cu", source);
    const Metrics whole = profiled(source, true, "");
    const Metrics warmup = plan.points[i].point.launch.warmup > 0 ? profiled(source, false, " warm-up") : Metrics();
    const auto theirs = [&](const std::string& name) {
      return whole.values.at(name).value - (warmup.values.empty() ? 0 : warmup.values.at(name).value);
    };
    SCOPED_TRACE(describe(ours[i]));
    for (const char* name : {"load_instructions", "store_instructions", "l1_sectors"})
      EXPECT_EQ(theirs(name), value(ours[i], name)) << name;
    const double sectors = value(ours[i], "l1_sectors");
    EXPECT_NEAR(theirs("l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum") / sectors,
                value(ours[i], "l1_hit_rate"), 0.02);
    EXPECT_NEAR(theirs("l2_read_sectors"), value(ours[i], "l2_read_sectors"), 0.02 * sectors);
    // Nsight Compute's figure has a launch's background in it.
    EXPECT_NEAR(theirs("dram_read_bytes"), value(ours[i], "dram_read_bytes"),
                0.03 * value(ours[i], "dram_read_bytes") + 65536);
  }
}

}  // namespace
}  // namespace cacheprobe::test
