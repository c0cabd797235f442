// Every op, pattern and launch setting on a real GPU. A pass means that the audit, the counters and the checksum agree.
#include "core/support/files.h"
#include "core/support/text.h"
#include "cuda/handles.h"
#include "gpu.h"

namespace cacheprobe::test {
namespace {

class GpuLanguage : public CounterTest {
 protected:
  void SetUp() override {
    CounterTest::SetUp();
    if (!IsSkipped() && gpu().arch < 80) GTEST_SKIP() << "hints and cp.async need sm_80";
  }
};

TEST_F(GpuLanguage, OrderingsHintsAndCopiesHitWhereTheyShould) {
  passing(R"(
    launch = { blocks = 1, passes = 16 }
    stream = [{ size = '16KiB' }]
    case = [
      { name = 'in', a.policy = ['relaxed.cta', 'L2::evict_last', 'nc.L2::evict_first'], a.fraction = 0.5 },
      { name = 'out', a.policy = ['volatile', 'relaxed.gpu', 'relaxed.sys'] },
      { name = 'copy in', a.op = 'cp.async', a.type = ['u32', 'u64', 'uint4'], launch.threads = [256, 50] },
      { name = 'copy out', a.op = 'cp.async', a.type = 'uint4', a.policy = ['cg', 'cg.L2::evict_last'] },
    ]
    expect = [
      { when.case = ['in', 'copy in'], l1_hit_rate = { min = '93%', max = '95.5%' } },
      { when.case = ['out', 'copy out'], l1_hit_rate = 0, l2_hit_rate = { min = '92.75%', max = '94.75%' } },
    ])");
}

TEST_F(GpuLanguage, IrregularPatternsMakeThePlannedAccesses) {
  const TemporaryFolder folder;
  std::string indices;
  for (unsigned i = 0; i < 5000; ++i) indices += formatted("{}\n", i * i % 4093);
  replace_file(folder.path() / "i.txt", indices);
  const std::vector<PointResult> points = passing(formatted(R"(
    launch = {{ blocks = [1, 'fill'], passes = 2 }}
    stream = [{{ size = '1MiB', type = ['u16', 'uint4'] }}]
    case = [
      {{ name = 'zipf', a.pattern = 'zipf', a.skew = [0.6, 1.2] }},
      {{ name = 'tiled', a.pattern = 'tiled', a.stride = 272, a.block_stride = 48, a.step_stride = 16, a.accesses = 600001 }},
      {{ name = 'indices', a.pattern = 'indices', a.file = '{}', a.accesses = 12345 }},
    ])",
                                                            (folder.path() / "i.txt").string()));
  EXPECT_GT(value(points.back(), "overhead_sectors"), 0);
}

constexpr const char* prime_and_probe = R"(
  launch.blocks = [1, 'fill', 5000]
  stream = [{ name = 'prime', size = '64KiB' }, { name = 'probe', buffer = 'prime', phase = 2, policy = ['ca', 'cg'] }]
  expect = [
    { prime.l1_hit_rate = { max = '4%' }, phase1.l2_hit_rate = { max = '6%' } },
    { when.probe.policy = 'ca', probe.l1_hit_rate = { min = '95%' } },
    { when.probe.policy = 'cg', phase2.l1_hit_rate = 0, phase2.l2_hit_rate = { min = '94%' } },
  ])";

TEST_F(GpuLanguage, APhaseFindsWhatTheLastOneLeft) { passing(prime_and_probe); }

TEST_F(GpuLanguage, TimingTellsPhasesApartToo) {
  const RunResult run = run_of({config_of(prime_and_probe, {"launch.blocks=1"})}, Counters::latency);
  for (const PointResult& point : run.experiments.at(0).points) {
    EXPECT_EQ(point.status, Status::pass) << describe(point);
  }
}

TEST_F(GpuLanguage, APrefetchIsNoLoadButFillsL2) {
  passing(R"(
    stream = [{ size = '1MiB', op = 'prefetch' }, { buffer = 'a', phase = 2, policy = 'cg' }]
    expect = [{ phase1.load_instructions = 0, l2_read_sectors = 32768, l2_hit_rate = { min = '95%' } }])");
}

TEST_F(GpuLanguage, PinnedMemoryIsNotReadFromDram) {
  passing(R"(
    stream = [{ size = '8MiB', memory = ['device', 'pinned'] }]
    expect = [{ relative_to.a.memory = 'device', dram_read_bytes = { max = 0.05 } }])");
}

TEST_F(GpuLanguage, ACarveoutTakesRoomFromL1) {
  passing(R"(
    launch = { blocks = 1, passes = 16, carveout = [0, 100] }
    stream = [{ size = '0.4*L1' }]
    expect = [{ when.launch.carveout = 0, l1_hit_rate = { min = '93%' } }, { when.launch.carveout = 100, l1_hit_rate = { max = '30%' } }])");
}

TEST_F(GpuLanguage, ContextSettingsActAndAreUndone) {
  const Context context(0);
  const auto limits = [] {
    std::array<std::size_t, 2> values{};
    CACHEPROBE_CUDA(cuCtxGetLimit, values.data(), CU_LIMIT_MAX_L2_FETCH_GRANULARITY);
    CACHEPROBE_CUDA(cuCtxGetLimit, &values[1], CU_LIMIT_PERSISTING_L2_CACHE_SIZE);
    return values;
  };
  const auto before = limits();
  passing(R"(
    launch.l2_fetch = [32, 128]
    stream = [{ size = '16MiB', stride = 256 }]
    expect = [{ relative_to.launch.l2_fetch = 32, dram_read_bytes = { min = 3.9, max = 4.1 } }])");
  // The last point shows that no persisting line outlives its own.
  passing(R"(
    stream = [{ size = '0.1*L2', policy = 'cg', persist = [1, 0] }, { size = '3*L2', policy = 'cg', phase = 2 }, { buffer = 'a', policy = 'cg', phase = 3 }]
    expect = [
      { phase1.l2_hit_rate = { max = '2%' } },
      { when.a.persist = 1, phase3.l2_hit_rate = { min = '90%' } },
      { when.a.persist = 0, phase3.l2_hit_rate = { max = '10%' } },
    ])");
  EXPECT_EQ(limits(), before);
}

TEST_F(GpuLanguage, APersistingWindowWorksOrIsRefused) {
  const std::uint64_t widest = device_attribute(0, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE);
  const Config config = config_of(
      formatted("launch.passes = 4\nstream = [{{ type = 'uint4', policy = 'cg', persist = 0.2, size = [{}, {}, {}] }}]",
                widest - 4096, widest - 128, widest));
  const std::vector<PointResult> points = run_of({config}, Counters::cupti).experiments.at(0).points;
  EXPECT_GT(value(points.at(0), "l2_hit_rate"), 0.05);
  for (const PointResult& point : {points.at(1), points.at(2)})
    EXPECT_THAT(point.reasons, testing::ElementsAre(testing::HasSubstr("must be smaller")));
}

}  // namespace
}  // namespace cacheprobe::test
