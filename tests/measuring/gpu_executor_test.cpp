// What needs a GPU but no counters.
#include "core/support/text.h"
#include "cuda/driver.h"
#include "experiment/streams/checksum.h"
#include "gpu.h"
#include "run/pipeline/kernel_set.h"
#include "run/pipeline/session.h"

namespace cacheprobe::test {
namespace {

class GpuExecutorTest : public GpuTest {
 protected:
  // The first words of the last stream's buffer, after one launch.
  static std::vector<std::uint32_t> stored_words(const std::string& text, std::size_t count) {
    GpuSession session(query_gpu(0), false, local_toolchain());
    const std::vector<Plan> plans{make_plan(config_of(text), gpu())};
    KernelSet kernels(points_of(plans));
    kernels.compile(local_toolchain());
    const Point& point = plans[0].points[0].point;
    const ChecksumRun run = session.streams().checksum({session.streams(), point, kernels.of(point).compiled()});
    std::vector<std::uint32_t> words(count);
    CACHEPROBE_CUDA(cuMemcpyDtoH, words.data(), device_pointer(run.buffers.back()), 4 * count);
    return words;
  }
};

TEST_F(GpuExecutorTest, AStoreWritesTheXorOfWhatItsStepLoaded) {
  for (const std::string type : {"u8", "v2.u16", "double", "float4"}) {
    const auto words = stored_words(
        formatted("launch = {{ blocks = 3, threads = 50 }}\nstream = [{{ {0} }}, {{ {0} }}, {{ {0}, op = 'store' }}]",
                  formatted("size = 4000, type = '{}'", type)),
        1000);
    for (std::size_t i = 0; i < words.size(); ++i) {
      ASSERT_EQ(words[i], ptx::data_word(i, buffer_salt(0)) ^ ptx::data_word(i, buffer_salt(1))) << type << " " << i;
    }
  }
}

TEST_F(GpuExecutorTest, AStoreWithNothingLoadedWritesItsAccessNumber) {
  const auto words =
      stored_words("launch = { blocks = 3, threads = 50 }\nstream = [{ op = 'store', size = 4000 }]", 1000);
  for (std::size_t k = 0; k < words.size(); ++k) ASSERT_EQ(words[k], k);
}

TEST_F(GpuExecutorTest, WithoutCountersThereAreStillChecksumsAndTimes) {
  const auto points = run_points("stream = [{ size = ['1TiB', '64MiB'], stride = 4096 }]", Counters::none);
  EXPECT_EQ(points[0].status, Status::error);
  EXPECT_THAT(points[0].reasons, testing::ElementsAre(testing::HasSubstr("more than the GPU has free")));
  EXPECT_EQ(points[1].status, Status::skipped);
  EXPECT_EQ(points[1].cross_checks.at(1).outcome, Outcome::pass);
  EXPECT_EQ(points[1].metrics.values.at("time_us").source, Source::timer);
  EXPECT_EQ(points[1].metrics.find("l1_hit_rate"), nullptr);
}

TEST_F(GpuExecutorTest, ARunNoticesAProcessThatComesAndGoesWithinABatch) {
  const Config config = config_of("stream = [{ size = '1MiB', seed = [1, 2, 3, 4], pattern = 'random' }]");
  PassingProcess other(1, 3);
  RunOptions options;
  options.counters = Counters::none;
  options.cache = kernel_cache();
  options.progress = [&](std::string_view stage, std::size_t, std::size_t) {
    if (stage == "timing") other.step();
  };
  const RunResult beside = run_configs({config}, options);
  ASSERT_TRUE(other.has_passed());
  EXPECT_TRUE(beside.experiments.at(0).points.at(0).has_finding("gpu_shared"));
  EXPECT_FALSE(run_configs({config}, options).experiments.at(0).points.at(0).has_finding("gpu_shared"));
}

}  // namespace
}  // namespace cacheprobe::test
