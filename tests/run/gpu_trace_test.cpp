#include "core/support/text.h"
#include "experiment/trace/record.h"
#include "experiment/trace/trace_file.h"
#include "gpu.h"
#include "results/report/json_reader.h"
#include "run/made_trace.h"
#include "run/pipeline/session.h"

namespace cacheprobe::test {
namespace {

Config traced_config(const std::string& file, const std::string& name, const std::string& rest) {
  return config_of(formatted("kernel = {{ file = '{}', name = '{}' }}\n{}", source_file(file).string(), name, rest));
}

std::vector<PointResult> predicted_points(const std::vector<Config>& configs, Counters counters) {
  RunOptions options;
  options.backend = Backend::gpu;
  options.counters = counters;
  options.predict = true;
  options.cache = kernel_cache();
  const RunResult run = run_configs(configs, options);
  return transformed(run.experiments, [](const ExperimentResult& experiment) { return experiment.points.at(0); });
}

Config traced_hot_and_cold() {
  return traced_config("tests/data/code/known.cu", "hot_and_cold", R"(launch = { blocks = 1, threads = 256 }
arg = [{ name = 'hot', count = 4096, fill = 'iota' }, { name = 'cold', count = 65536, fill = 'iota' },
       { name = 'out', count = 256 }, { name = 'words', value = 65536 }])");
}

// Each warp's requests in their order, each as its header and then its lines in rising order.
using WarpRequests = std::map<std::uint64_t, std::vector<std::vector<std::uint64_t>>>;

WarpRequests requests_by_warp(const Trace& trace) {
  WarpRequests warps;
  for (auto word = trace.log.begin(); word < trace.log.end();) {
    const auto end = word + 1 + static_cast<std::ptrdiff_t>(RequestHeader::of(*word).lines);
    std::vector<std::uint64_t>& request = warps[*word >> RequestHeader::warp_shift].emplace_back(word, end);
    std::sort(request.begin() + 1, request.end());
    word = end;
  }
  return warps;
}

// What tests/data/code/traced.ptx says that it does.
Trace trace_of_uneven(std::uint64_t in, std::uint64_t out) {
  Trace trace{.sites = std::vector<TraceSite>(3)};
  for (std::uint64_t warp = 0; warp < 24; ++warp) {
    std::array<std::vector<std::uint64_t>, 3> addresses;
    for (std::uint64_t t = warp % 2 * 32; t < (warp % 2 == 0 ? 32U : 45U); ++t) {
      const std::uint64_t i = warp / 2 * 45 + t;
      if (t % 3 != 0) addresses[0].push_back(in + 20 * i + 4);
      if (t % 2 != 0) addresses[1].push_back(in + 4 * i);
      if (t < 40) addresses[2].push_back(out + 4 * i);
    }
    for (std::size_t site = 0; site < 3; ++site) add_request(trace, warp / 2, warp % 2, site, addresses.at(site));
  }
  return trace;
}

class GpuTrace : public GpuTest, protected Scratch {};

TEST_F(GpuTrace, HasEachRequestOfEachWarpInOrderAndCountsThemWhenItIsFull) {
  const Config config = traced_config("tests/data/code/traced.ptx", "uneven", R"(
launch = { blocks = '3x2x2', threads = '5x3x3' }
arg = [{ type = 'u32', count = 4096, fill = 'iota' }, { type = 'u32', count = 1024 }])");
  const auto point = make_plan(config, gpu()).points.at(0).point.own;
  GpuSession session(query_gpu(0), false, local_toolchain());
  static_cast<void>(session.streams());
  KernelGpu& kernels = session.kernels();
  const KernelLaunch launch(kernels, point, {point->source, &point->source->unchanged}, {});
  ASSERT_EQ(kernels.check_output(launch).outcome, Outcome::pass);
  const Trace expected = trace_of_uneven(kernels.buffer_ranges().at(0).begin, kernels.buffer_ranges().at(1).begin);

  // Either throws if the copy's output is not the kernel's.
  const IndexedTrace whole(record_trace(kernels, launch));
  EXPECT_EQ(requests_by_warp(whole.trace()), requests_by_warp(expected));
  const IndexedTrace full(record_trace(kernels, launch, 100));
  EXPECT_THAT(full.trace().log.size(), testing::AllOf(testing::Ge(100U), testing::Lt(100 + longest_request_words)));
  for (const IndexedTrace* each : {&whole, &full})
    EXPECT_EQ(transformed(each->trace().sites, &TraceSite::sectors), transformed(expected.sites, &TraceSite::sectors));
}

TEST_F(GpuTrace, StandsInForCountersAndSaysSo) {
  const PointResult point = predicted_points({traced_hot_and_cold()}, Counters::none).at(0);
  ASSERT_EQ(point.status, Status::predicted)
      << describe(point) << joined(transformed(point.findings, &Finding::text), "\n");
  EXPECT_EQ(value(point, "hot.l1_sectors"), 8192);
  EXPECT_EQ(value(point, "cold.l1_sectors"), 8192);
  EXPECT_EQ(value(point, "out.l1_sectors"), 32);
  EXPECT_NEAR(value(point, "hot.l1_hit_rate"), 0.9375, 0.01);
  EXPECT_EQ(value(point, "cold.l1_hit_rate"), 0);
  EXPECT_EQ(point.metrics.find("hot.l1_hit_rate")->source, Source::model);
  EXPECT_EQ(point.cross_checks.at(0).outcome, Outcome::pass);
}

TEST_F(GpuTrace, IsKeptInACaptureAndPredictsAnotherGpu) {
  std::filesystem::copy(source_file("tests/data/formats/capture-1"), folder.path());
  const ProcessResult kept = cacheprobe_on_gpu({"run", path("kernel.toml"), "--trace", "--counters", "none"});
  ASSERT_EQ(kept.exit_code, 0) << kept.output << kept.errors;
  const ProcessResult run = cacheprobe({"run", path("kernel.toml"), "--target", "orin-nano", "--json", path("r.json")});
  ASSERT_EQ(run.exit_code, 0) << run.output << run.errors;
  const PointResult point = load_result(path("r.json")).experiments.at(0).points.at(0);
  EXPECT_EQ(point.status, Status::predicted);
  EXPECT_EQ(value(point, "l1_sectors"), 4);
}

class GpuTraceBesideCounters : public CounterTest {};

TEST_F(GpuTraceBesideCounters, HasTheirSectorsForEachAccess) {
  const Config gather =
      traced_config("examples/kernels/gather.cu", "gather", R"(launch = { blocks = 400, threads = 256 }
arg = [{ name = 'ids', count = 100003, fill = 'uniform', max = 4095 }, { name = 'in', count = 100003, fill = 'uniform' },
       { name = 'table', count = 4096, fill = 'uniform' }, { name = 'out', count = 100003 }, { name = 'n', value = 100003 }])");
  for (const PointResult& point : predicted_points({traced_hot_and_cold(), gather}, Counters::cupti)) {
    SCOPED_TRACE(describe(point) + joined(transformed(point.findings, &Finding::text), "\n"));
    EXPECT_EQ(point.status, Status::pass);
    EXPECT_EQ(point.metrics.values.at("l1_hit_rate").source, Source::counter);
    EXPECT_EQ(point.prediction.values.at("l1_sectors").value, value(point, "l1_sectors"));
    for (const AccessResult& access : point.by_access) {
      EXPECT_EQ(access.prediction.values.at("l1_sectors").value, access.metrics.values.at("l1_sectors").value)
          << access.label();
    }
  }
}

}  // namespace
}  // namespace cacheprobe::test
