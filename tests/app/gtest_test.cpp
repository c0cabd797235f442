#include "cacheprobe/gtest.h"

#include <gtest/gtest-spi.h>

#include "core/support/sizes.h"
#include "core/target/target.h"
#include "cuda/handles.h"
#include "cuda/nvrtc.h"
#include "cuda/toolkit.h"
#include "gpu.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

// What GoogleTest is told while the statements run, as "skip: ..." and "failure: ...".
std::vector<std::string> told_by(const std::function<void()>& statements, bool requires_gpu = false) {
  const std::string before = environment_variable("CACHEPROBE_REQUIRE_GPU");
  setenv("CACHEPROBE_REQUIRE_GPU", requires_gpu ? "1" : "", 1);
  testing::TestPartResultArray results;
  std::vector<std::string> told;
  try {
    const testing::ScopedFakeTestPartResultReporter reporter(&results);
    statements();
  } catch (const testing::AssertionException&) {
    told.emplace_back("ended");
  }
  setenv("CACHEPROBE_REQUIRE_GPU", before.c_str(), 1);
  for (int i = 0; i < results.size(); ++i)
    told.push_back((results.GetTestPartResult(i).skipped() ? "skip: " : "failure: ") +
                   std::string(results.GetTestPartResult(i).message()));
  return told;
}

TEST(Matchers, PrintTheWholeMeasurementOnAFailure) {
  const Measurement measured{"", {{"l1_hit_rate", 0.5}, {"dram_read_bytes", 4096}}, {}, "the whole table"};
  EXPECT_THAT(measured, AllOf(L1HitRate(Ge(0.5)), DramReadBytes(Le(std::size_t{4096}))));
  EXPECT_THAT(
      told_by([&] { EXPECT_THAT(measured, L1HitRate(Ge(0.9))); }),
      ElementsAre(AllOf(HasSubstr("l1_hit_rate is >= 0.9"), HasSubstr("the whole table"), HasSubstr("is 0.5"))));
}

TEST(Matchers, NeverPassWithoutAMeasurement) {
  const Measurement refused{"no permission", {}, {}, ""};
  const auto plain = [&] { EXPECT_THAT(refused, DramReadBytes(Le(1))); };
  EXPECT_THAT(told_by(plain), ElementsAre("ended", "skip: no permission"));
  EXPECT_THAT(told_by([&] { EXPECT_THAT(refused, Not(L1HitRate(Ge(0.9)))); }),
              ElementsAre("ended", "skip: no permission"));
  EXPECT_THAT(told_by(plain, true), ElementsAre("ended", AllOf(HasSubstr("failure"), HasSubstr("no permission"))));

  const Measurement idle{"", {}, {{"l1_hit_rate", "no load reached L1"}}, ""};
  EXPECT_THAT(told_by([&] { EXPECT_THAT(idle, Not(L1HitRate(Ge(0.9)))); }),
              ElementsAre(HasSubstr("no load reached L1")));
  EXPECT_THROW(static_cast<void>(idle.at("l1_hit_rate")), std::runtime_error);
}

Measurement with_a_buffer_at(const void* table) {
  Measurement measured{"", {{"l2_hit_rate", 0.6}}, {}, "the whole table"};
  measured.buffers = {{.address = reinterpret_cast<std::uintptr_t>(table),
                       .bytes = 64,
                       .values = {{"l2_hit_rate", 0.95}, {"l2_read_sectors", 512}, {"l2_miss_bytes", 800}},
                       .bounds = {{"l2_hit_rate", {0.92, 0.98}}},
                       .text = "its own figures"}};
  return measured;
}

TEST(Matchers, HoldABufferToItsOwnFigures) {
  const std::array<char, 65> table{};
  const Measurement measured = with_a_buffer_at(table.data());
  EXPECT_THAT(measured, Buffer(table.data(), AllOf(L2HitRate(Ge(0.9)), L2ReadSectors(512), L2MissBytes(Le(800)))));
  EXPECT_EQ(measured.buffer(&table[63]).at("l2_hit_rate"), 0.95);
  EXPECT_THAT(told_by([&] { EXPECT_THAT(measured, Buffer(table.data(), L2HitRate(Ge(0.99)))); }),
              ElementsAre(AllOf(HasSubstr("in the buffer at 0x"), HasSubstr("is 0.95, in its own figures"))));
  EXPECT_THAT(told_by([&] { EXPECT_THAT(measured, Not(Buffer(&table[64], L2HitRate(Ge(0.9))))); }),
              ElementsAre(HasSubstr("is in no buffer that was measured")));
  EXPECT_THAT(told_by([&] { EXPECT_THAT(measured, Not(Buffer(table.data(), L1HitRate(Ge(0.9))))); }),
              ElementsAre(HasSubstr("a buffer has only")));
}

TEST(Matchers, NeverPassOnABufferWhoseBoundsStraddleTheirs) {
  const int table = 0;
  const Measurement measured = with_a_buffer_at(&table);
  const auto undecided = testing::Contains(HasSubstr("somewhere from 0.92"));
  for (const auto& inner : {L2HitRate(Ge(0.93)), L2HitRate(Le(0.97)), L2HitRate(AllOf(Ge(0.93), Le(0.94)))}) {
    EXPECT_THAT(told_by([&] { EXPECT_THAT(measured, Buffer(&table, inner)); }), undecided);
    EXPECT_THAT(told_by([&] { EXPECT_THAT(measured, Not(Buffer(&table, AllOf(inner, inner)))); }), undecided);
  }
  EXPECT_THAT(measured, Not(Buffer(&table, L2HitRate(Le(0.9)))));
}

TEST(Matchers, SkipABufferOnlyForWhatTheMachineLacks) {
  const auto told_of = [](const Measurement& measured) {
    return told_by([&] { EXPECT_THAT(measured, Not(Buffer(&measured, L2HitRate(Ge(0.9))))); });
  };
  EXPECT_THAT(told_of({"no permission", {}, {}, ""}), ElementsAre("ended", "skip: no permission"));
  Measurement measured;
  measured.why_no_buffers = "this chip has no windows";
  EXPECT_THAT(told_of(measured), ElementsAre("ended", "skip: this chip has no windows"));
  measured.why_no_buffers = "the work uses a graph";
  EXPECT_THAT(told_of(measured), ElementsAre(AllOf(HasSubstr("failure"), HasSubstr("uses a graph"))));
}

TEST(Matchers, JudgeAPredictionOnlyWhereTheTestAcceptsIt) {
  const int table = 0;
  Measurement predicted = with_a_buffer_at(&table);
  predicted.is_predicted = true;
  Measurement refused{"no permission", {}, {}, "no permission, but a prediction"};
  refused.prediction = std::make_shared<const Measurement>(predicted);
  const auto skips = ElementsAre("ended", "skip: no permission, but a prediction");
  EXPECT_THAT(told_by([&] { EXPECT_THAT(refused, L2HitRate(Ge(0.5))); }), skips);
  EXPECT_THAT(told_by([&] { EXPECT_THAT(refused, L2HitRate(Ge(0.9))); }), skips);
  EXPECT_THROW(static_cast<void>(refused.at("l2_hit_rate")), std::runtime_error);
  EXPECT_EQ(refused.buffer(&table).or_predicted().unavailable, "no permission");

  const Measurement accepted = refused.or_predicted();
  EXPECT_THAT(told_by([&] { EXPECT_THAT(accepted, AllOf(L2HitRate(0.6), Buffer(&table, L2HitRate(Ge(0.9))))); }),
              testing::IsEmpty());
  EXPECT_TRUE(accepted.buffer(&table).is_predicted);
  EXPECT_THAT(told_by([&] { EXPECT_THAT(accepted, L2HitRate(Ge(0.9))); }), ElementsAre(HasSubstr("failure")));
  EXPECT_THAT(told_by([&] { EXPECT_THAT(accepted, HasMetric("store_instructions", 8)); }),
              ElementsAre("ended", HasSubstr("skip: the prediction has no store_instructions")));
}

TEST(Matchers, HoldEveryKernelToADescriptionOfItsSass) {
  const Sass sass = read_sass("good_stream", source_file("tests/data/code/kernels.cu"));
  EXPECT_THAT(sass, AllOf(HasAccess("128-bit .nc load in-loop"), HasNoAccess("local")));
  EXPECT_THAT(sass,
              AllOf(HasAccess("arg0 line:17 exactly:1"), HasNoAccess("load at-least:2"), HasAccess("cg at-most:0")));
  EXPECT_THAT(told_by([&] { EXPECT_THAT(sass, HasAccess("cg")); }), ElementsAre(HasSubstr("LDG.E.128.CONSTANT")));
  EXPECT_THROW(static_cast<void>(sass.count("nonsense")), std::runtime_error);
}

TEST(Matchers, NeverPassOnAnAccessThatCannotBeRead) {
  const Sass sass = read_sass("passed_in", source_file("tests/data/code/hints.cu"));
  EXPECT_THAT(told_by([&] { EXPECT_THAT(sass, HasNoAccess("L2::evict_last")); }),
              testing::Contains(AllOf(HasSubstr("failure"), HasSubstr("passed_in("), HasSubstr("cannot be read"))));
  EXPECT_THAT(told_by([&] { EXPECT_THAT(sass, Not(HasAccess("L2::evict_last"))); }), ElementsAre(HasSubstr("failure")));
  EXPECT_THAT(sass, AllOf(HasAccess("32-bit load"), HasNoAccess("nc")));
}

TEST(Matchers, FailWithoutADisassembler) {
  const Sass unread{"cuobjdump was not found", {}, ""};
  const auto names_it = testing::Contains(AllOf(HasSubstr("failure"), HasSubstr("cuobjdump")));
  EXPECT_THAT(told_by([&] { EXPECT_THAT(unread, HasNoAccess("local")); }), names_it);
  EXPECT_THAT(told_by([&] { EXPECT_THAT(unread, Not(HasAccess("local"))); }), names_it);
}

TEST(ConfigTests, FailWhereAnExpectationCannotBeDecided) {
  SKIP_IF_EMULATED();
  const Scratch scratch;
  const std::string config =
      scratch.file("c.toml", "target = 'h200'\nstream = [{ size = 64 }]\nexpect = [{ latency_cycles.max = 1 }]");
  EXPECT_THAT(told_by([&] { detail::expect_pass(config_points(config).at(0)); }),
              ElementsAre(AllOf(HasSubstr("failure"), HasSubstr("only a chase"))));
}

TEST(ConfigTests, HaveOneForEachPointAndFailOnAMistake) {
  const Scratch scratch;
  const auto failure_of = [](const ConfigPoint& point) { return told_by([&] { detail::expect_pass(point); }); };
  EXPECT_THAT(failure_of(config_points(scratch.folder.path()).at(0)), ElementsAre(HasSubstr("holds no config")));
  scratch.file("a-b.toml",
               "stream = [{ size = [64, 128], policy = 'L1::no_allocate' }, { size = 64, policy = ['ca', 'cg'] }]");
  scratch.file("typo.toml", "stream = [{ sise = 64 }]");
  const std::vector<ConfigPoint> points = config_points(scratch.folder.path());
  EXPECT_THAT(names_in(points), ElementsAre("a_b_1_ca", "a_b_2_cg", "a_b_3_ca", "a_b_4_cg", "typo"));
  EXPECT_THAT(failure_of(points.back()), ElementsAre(HasSubstr("did you mean `size`?")));
}

// By the driver API, in a context and a stream of the caller's own.
class GpuMeasure : public CounterTest {
 protected:
  void SetUp() override {
    CounterTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    check_cuda(driver().create_context(&context, 0, 0), "cuCtxCreate");
    SharedLibrary("libcuda.so.1").bind(create_stream, "cuStreamCreate");
    check_cuda(create_stream(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
    module.emplace(nvrtc_compile(R"(
      extern "C" __global__ void walk(const int* table, int* count) {
        int sum = 0;
        for (int i = 0; i < 16 * 4096 / 256 * count[0]; ++i) sum += __ldcg(table + (i * 256 + threadIdx.x) % (4096 * count[0]));
        __syncthreads();
        count[0] = sum == 12345;
      }
      extern "C" __global__ void keep(const int* data, int* out) {
      #if __CUDA_ARCH__ >= 800
        unsigned long long last;
        int value;
        asm("createpolicy.fractional.L2::evict_last.b64 %0;" : "=l"(last));
        asm volatile("ld.global.L2::cache_hint.u32 %0, [%1], %2;" : "=r"(value) : "l"(data + blockIdx.x * 256 + threadIdx.x), "l"(last));
        if (value == 12345) *out = 1;
      #endif
      }
      extern "C" __global__ void reread(const int* data, int* out, int prefetches) {
        const int* own = data + blockIdx.x * 256 + threadIdx.x;
        if (prefetches) asm volatile("prefetch.global.L2 [%0];" :: "l"(own));
        if (__ldcg(own) + __ldcg(data + threadIdx.x + blockIdx.x / 2 * 256) == 12345) *out = 1;
      })",
                                 {}, {"--gpu-architecture=" + arch_name(gpu().arch)})
                       .cubin);
    memory.emplace(1024 * kib);
    CACHEPROBE_CUDA(cuMemsetD8, device_pointer(memory->address()), 0, static_cast<std::size_t>(memory->bytes()));
  }
  void TearDown() override {
    memory.reset();
    module.reset();
    if (context != nullptr) CACHEPROBE_CUDA(cuCtxDestroy, context);
  }

  // It walks 256 KiB 16 times if its count has been restored, and clears that count.
  Measurement walked(Cache cache) {
    std::uint64_t table = memory->address() + 4096;
    std::uint64_t count = memory->address();
    std::array<void*, 2> arguments{&table, &count};
    const int start = 16;
    return measure(
        [&] {
          CACHEPROBE_CUDA(cuLaunchKernel, module->function("walk"), 1, 1, 1, 256, 1, 1, 0, stream, arguments.data(),
                          nullptr);
        },
        cache, [&] { CACHEPROBE_CUDA(cuMemcpyHtoD, device_pointer(count), &start, sizeof start); },
        {"lts__t_sectors.sum", "lts__no_such.sum"});
  }

  // Over the first half of the memory.
  Measurement of_grid(const char* kernel, Cache cache, int prefetches = 0) {
    CUfunction function = module->function(kernel);
    const std::uint64_t data = memory->address();
    return measure([&] { launch_with(function, {512, 256}, data, data + 512 * kib, prefetches); }, cache);
  }

  CUcontext context = nullptr;
  CUresult (*create_stream)(CUstream*, unsigned) = nullptr;
  CUstream stream = nullptr;
  std::optional<Module> module;
  std::optional<DeviceMemory> memory;
};

TEST_F(GpuMeasure, GivesTheKnownAnswersInTheCallersContext) {
  const Measurement cold = walked(Cache::cold);
  EXPECT_THAT(cold, AllOf(L1HitRate(Le(0.001)), L2HitRate(testing::DoubleNear(0.9375, 0.005)),
                          HasMetric("store_instructions", 8)));
  EXPECT_THAT(cold, AllOf(DramReadBytes(testing::DoubleNear(256.0 * kib, 16.0 * kib)),
                          HasMetric("lts__t_sectors.sum", Ge(131072))));
  EXPECT_TRUE(cold.absent.contains("lts__no_such.sum"));
  EXPECT_THAT(walked(Cache::warm), AllOf(L2HitRate(Ge(0.995)), DramReadBytes(Le(16.0 * kib))));
  CUcontext current = nullptr;
  CACHEPROBE_CUDA(cuCtxGetCurrent, &current);
  EXPECT_EQ(current, context);
}

TEST_F(GpuMeasure, StartsColdAfterWorkThatLeavesEvictLastLines) {
  if (gpu().arch < 80) GTEST_SKIP() << "evict-last lines need sm_80";
  EXPECT_THAT(of_grid("keep", Cache::cold), AllOf(L2HitRate(Le(0.02)), DramReadBytes(Ge(500.0 * kib))));
}

TEST_F(GpuMeasure, WithholdsTheL2RateOfAPrefetchingKernelAlone) {
  if (gpu().l2_partitions == 1) GTEST_SKIP() << "only a far partition counts prefetches as hits";
  EXPECT_THAT(of_grid("reread", Cache::cold), L2HitRate(AllOf(Ge(0.1), Le(0.55))));
  const Measurement prefetching = of_grid("reread", Cache::cold, 1);
  EXPECT_THAT(prefetching.absent, testing::Contains(testing::Pair("l2_hit_rate", HasSubstr("prefetch"))))
      << prefetching.text;
}

TEST_F(GpuMeasure, GivesNoWrongRateBesideAnotherProcess) {
  int refused = 0;
  for (const OtherProcess other; other.is_running();) {
    const Measurement measured = walked(Cache::cold);
    if (measured.unavailable.empty()) {
      EXPECT_THAT(measured, L2HitRate(testing::DoubleNear(0.9375, 0.005)));
    } else {
      EXPECT_THAT(measured.unavailable, HasSubstr("another process"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST_F(GpuMeasure, NoticesAProcessThatComesAndGoesWithinOnePassOfTheProfiler) {
  PassingProcess other(2, 4);
  CUfunction function = module->function("reread");
  const auto work = [&] { launch_with(function, {512, 256}, memory->address(), memory->address() + 512 * kib, 0); };
  EXPECT_THAT(measure(work, Cache::cold, [&] { other.step(); }).unavailable, HasSubstr("another process"));
  EXPECT_TRUE(other.has_passed());
  EXPECT_EQ(measure(work).unavailable, "");
}

TEST_F(GpuMeasure, HasNoFiguresForNoWorkAndSurvivesWorkThatThrows) {
  EXPECT_THAT(measure([] {}).absent.at("dram_read_bytes"), HasSubstr("neither loaded nor stored"));
  int calls = 0;
  const auto throws_later = [&] {
    if (++calls == 3) throw std::logic_error("mine");
  };
  EXPECT_THROW(static_cast<void>(measure(throws_later)), std::logic_error);
  EXPECT_THAT(walked(Cache::cold), L2HitRate(testing::DoubleNear(0.9375, 0.005)));
}

}  // namespace
}  // namespace cacheprobe::test
