#include "run/pipeline/planning.h"

#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "cuda/cubin.h"
#include "gpu.h"
#include "run/pipeline/session.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;

Plan plan_with_registers(const std::string& text, std::uint64_t registers) {
  return make_plan(config_of(text), load_target("h200"), [&](const Point&) { return registers; });
}

std::uint64_t filled_sm(const std::string& launch, const std::string& stream, std::uint64_t registers) {
  const Plan plan = plan_with_registers(
      formatted("launch = {{ {} }}\nstream = [{{ size = '1MiB', {} }}]", launch, stream), registers);
  const Launch& planned = plan.points.at(0).point.launch;
  EXPECT_EQ(planned.blocks, 132 * planned.resident_blocks);
  return planned.resident_blocks;
}

TEST(Fill, IsAsManyBlocksAsThreadsRegistersAndSharedMemoryAllow) {
  const std::string load = "op = 'load'";
  EXPECT_EQ(filled_sm("", load, 32), 8U);
  EXPECT_EQ(filled_sm("", load, 33), 6U);
  EXPECT_EQ(filled_sm("", load, 255), 1U);
  EXPECT_EQ(filled_sm("threads = 32", load, 16), 32U) << "an SM holds no more blocks";
  EXPECT_EQ(filled_sm("threads = 100", load, 16), 16U) << "a block takes whole warps";
  EXPECT_EQ(filled_sm("threads = 96", load, 80), 8U) << "a quarter of an SM holds six such warps";
  EXPECT_EQ(filled_sm("carveout = 25", "op = 'cp.async', type = 'uint4'", 32), 3U);
}

TEST(Fill, IsFollowedByOtherKeysAndByExpectations) {
  const Plan plan = plan_with_registers(R"(
    launch.blocks = ['fill', '8*SM']
    stream = [{ size = '64MiB', pattern = 'tiled', passes = '=launch.blocks' }]
    expect = [{ when.launch.blocks = { max = '4*SM' }, sass = 'ok' }, { when.launch.blocks = 'fill', sass = 'ok' }])",
                                        64);
  const Point& filled = plan.points.at(0).point;
  EXPECT_EQ(*filled.param("launch.blocks"), Value(std::uint64_t{528}));
  EXPECT_EQ(*filled.param(fills_param), Value("true"));
  EXPECT_EQ(filled.streams[0].passes, 528U);
  EXPECT_EQ(filled.streams[0].addresses.step_stride, 528U * 256 * 4);
  EXPECT_EQ(plan.points.at(0).expectations.size(), 2U);
  EXPECT_EQ(plan.points.at(1).expectations.size(), 0U);

  Point refilled = filled;
  set_resident_blocks(refilled, 2);
  EXPECT_EQ(*refilled.param("launch.blocks"), Value(std::uint64_t{264}));
  EXPECT_EQ(refilled.streams[0].addresses.step_stride, 264U * 256 * 4);
}

TEST(Fill, IsOnePlaceOnItsAxisWhateverEachKernelMakesOfIt) {
  const Config config = config_of(R"(
    launch.blocks = [1, 'fill']
    stream = [{ size = '1MiB', policy = ['ca', 'cg'] }]
    expect = [{ relative_to.a.policy = 'ca', time_us = { max = 2 } }])");
  const Plan plan = make_plan(config, load_target("h200"), [](const Point& point) -> std::uint64_t {
    return point.streams[0].access.policy.has("cg") ? 64 : 32;
  });
  EXPECT_EQ(plan.points.at(3).expectations.at(0).reference, 2U);
}

TEST(Fill, TakesTheRegistersOfTheCompiledKernelWithNoGpu) {
  SKIP_IF_EMULATED();
  for (const int arch : {75, 90, 120}) {
    const Config config = config_of("launch.in_flight = [1, 16]\nstream = [{ size = '1MiB', type = 'uint4' }]");
    KernelSet kernels;
    const std::vector<Plan> plans = plan_and_compile({config}, reference_target(arch), local_toolchain(), kernels);
    const Point& few = plans[0].points.at(0).point;
    const Point& many = plans[0].points.at(1).point;
    EXPECT_GT(kernels.of(many).registers.value_or(0), 64U) << "sixteen loads of four words are in flight";
    EXPECT_EQ(many.launch.blocks, many.target->sms * resident_blocks(many, kernels.of(many).registers));
    EXPECT_GT(few.launch.blocks, many.launch.blocks);
  }
}

TEST(Fill, IsPacedOnlyWhereItRereadsMoreThanL2Holds) {
  const auto paced = [](const std::string& launch, const std::string& stream) {
    const Point point = point_of(launch, stream);
    return is_paced(point, point.phases().front());
  };
  EXPECT_TRUE(paced("passes = 2", "size = '53MiB'"));
  EXPECT_TRUE(paced("warmup = 1", "size = '27MiB'\n[[stream]]\nsize = '27MiB'\nop = 'store'"));
  EXPECT_FALSE(paced("passes = 2", "size = '52MiB'"));
  EXPECT_FALSE(paced("passes = 2", "size = '1GiB'\nstride = '1MiB'"));
  EXPECT_FALSE(paced("passes = 1", "size = '1GiB'"));
  EXPECT_FALSE(paced("passes = 2\nblocks = '8*SM'", "size = '1GiB'"));
  EXPECT_FALSE(paced("passes = 2\nscope = 'block'", "size = '1GiB'"));
}

constexpr const char* paced_shapes = R"(
  launch = { passes = 3, threads = [50, 256], in_flight = [1, 4] }
  stream = [{ size = '1.1*L2', type = 'uint4' }, { size = '1MiB' }]
  case = [{ name = 'copy', b.op = 'store' }, { name = 'async', a.op = 'cp.async', a.policy = 'cg' },
          { name = 'zipf', a.pattern = 'zipf', a.policy = 'L2::evict_first' }, { name = 'tiles', a.pattern = 'tiled' },
          { name = 'phases', b.phase = 2, b.buffer = 'a', b.size = '1.1*L2' }])";

TEST(Fill, PacedKernelsPassTheirAudit) {
  SKIP_IF_EMULATED();
  const RunResult run = verify_configs({config_of(paced_shapes)}, {90}, kernel_cache());
  for (const PointResult& point : run.experiments.at(0).points) {
    EXPECT_EQ(point.status, Status::pass) << describe(point);
    EXPECT_THAT(run.listings.at(point.kernel).ptx, testing::HasSubstr("nanosleep"));
  }
}

TEST(Cubin, GivesTheRegistersOfEachKernel) {
  SKIP_IF_EMULATED();
  const std::string source = R"(
    template <int N> __device__ void sum(volatile int* p) {
      int v[N];
      _Pragma("unroll") for (int i = 0; i < N; ++i) v[i] = p[i];
      _Pragma("unroll") for (int i = 0; i < N; ++i) p[i] = v[N - 1 - i];
    }
    extern "C" __global__ void __maxnreg__(40) held(int* p) { sum<100>(p); }
    extern "C" __global__ void __maxnreg__(64) freer(int* p) { sum<100>(p); })";
  for (const int arch : {75, 90, 120}) {
    EXPECT_THAT(read_cubin(compile_source(source, arch, kernel_cache()).cubin).value().registers,
                ElementsAre(testing::Pair("freer", 64), testing::Pair("held", 40)));
  }
}

using GpuFill = GpuTest;

TEST_F(GpuFill, HasTheDriversCountOfResidentBlocks) {
  const std::vector<Config> configs{config_of(R"(
      launch = { threads = [32, 96, 256, 1024], in_flight = [1, 8], carveout = [0, 30] }
      stream = [{ size = '1MiB', type = ['u32', 'uint4'], pattern = ['linear', 'random'] }])"),
                                    config_of(R"(
      launch = { threads = [32, 256], in_flight = [1, 4], carveout = [0, 10, 50, 100] }
      stream = [{ size = '1MiB', type = ['u32', 'uint4'], op = 'cp.async' }])"),
                                    config_of(R"(
      launch = { threads = [32, 256], carveout = [0, 50] }
      stream = [{ size = '1MiB', op = ['load', 'cp.async'] }, { size = '1MiB', phase = 2 }])")};
  KernelSet kernels;
  const std::vector<Plan> plans = plan_and_compile(configs, gpu(), local_toolchain(), kernels);
  GpuSession session(query_gpu(0), false, local_toolchain());
  for (const Point* point : points_of(plans)) {
    if (!kernels.of(*point).is_compiled()) continue;
    const CompiledKernel code = kernels.of(*point).compiled();
    EXPECT_EQ(point->launch.blocks, gpu().sms * session.streams().resident_blocks({session.streams(), *point, code}))
        << point->launch.threads << " threads, carveout " << point->launch.carveout << ", " << code.kernel.definition;
  }
}

using GpuFillCounters = CounterTest;

// In waves, or with older blocks running ahead, a part of the data would fit L2.
TEST_F(GpuFillCounters, MissesOnDataThatL2CannotHold) {
  const Config config = config_of(R"(
    launch = { passes = 16, threads = [32, 64, 256, 1024] }
    stream = [{ size = ['1.25*L2', '2*L2'], type = 'uint4', policy = 'cg', pattern = 'random', record = 128 }])");
  for (const Counters source : {Counters::cupti, Counters::latency}) {
    const RunResult run = run_of({config}, source);
    for (const PointResult& point : run.experiments.at(0).points) {
      const Metric* rate = point.metrics.find("l2_hit_rate");
      if (source == Counters::latency && rate == nullptr) continue;
      EXPECT_LT(value(point, "l2_hit_rate"), 0.05) << name_of(source) << describe(point);
    }
  }
}

TEST_F(GpuFillCounters, PacedKernelsMakeThePlannedAccesses) { passing(paced_shapes); }

}  // namespace
}  // namespace cacheprobe::test
