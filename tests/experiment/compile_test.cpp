#include "experiment/streams/compile.h"

#include <atomic>

#include "core/support/digest.h"
#include "core/support/files.h"
#include "core/support/parallel.h"
#include "core/support/text.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::vector<fs::path> entries(const TemporaryFolder& folder) { return {fs::directory_iterator(folder.path()), {}}; }

TEST(DiskCache, PrunesItsOldestEntriesAndNothingElse) {
  const Scratch scratch;
  const DiskCache cache(scratch.folder.path());
  const std::string foreign = scratch.file(digest("foreign"), "a user's own");
  cache.store("old", std::string(1000, 'x'));
  for (const std::string& file : {foreign, scratch.path(digest("old"))})
    std::filesystem::last_write_time(file, std::filesystem::last_write_time(file) - std::chrono::hours(1));
  cache.store("new", std::string(1000, 'x'));
  cache.prune(1500);
  EXPECT_FALSE(cache.find("old"));
  EXPECT_TRUE(cache.find("new"));
  EXPECT_TRUE(std::filesystem::exists(foreign));
}

TEST(DiskCache, TakesADamagedEntryForAMiss) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path());
  cache.store("key", "value");
  ASSERT_EQ(cache.find("key"), "value");
  EXPECT_EQ(cache.find("other key"), std::nullopt);
  const fs::path entry = entries(folder).at(0);
  const std::string whole = read_file(entry);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, i)}) {
      replace_file(entry, damaged);
      ASSERT_EQ(cache.find("key"), std::nullopt) << i;
    }
  }
}

TEST(DiskCache, IsWholeForEveryReaderWhileOthersWrite) {
  const TemporaryFolder folder;
  const std::string value(200'000, 'x');
  std::atomic<int> whole = 0;
  parallel_for(100, [&](std::size_t) {
    const DiskCache cache(folder.path());
    cache.store("key", value);
    whole += cache.find("key") == value ? 1 : 0;
  });
  EXPECT_EQ(whole, 100);
  EXPECT_EQ(entries(folder).size(), 1U);
}

TEST(DiskCache, WorksWithoutAFolderThatItCanWrite) {
  const DiskCache cache("/dev/null/cache");
  cache.store("key", "value");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST(Compile, IsCachedBySourceAndArchitecture) {
  SKIP_IF_EMULATED();
  const TemporaryFolder folder;
  const DiskCache cache(folder.path());
  const Binary first = compile_source(support_source(), 75, cache);
  const auto written = fs::last_write_time(entries(folder).at(0));
  const Binary again = compile_source(support_source(), 75, cache);
  EXPECT_EQ(fs::last_write_time(entries(folder).at(0)), written);
  EXPECT_EQ(again.cubin, first.cubin);
  EXPECT_EQ(again.ptx, first.ptx);
  EXPECT_TRUE(first.cubin.starts_with("\177ELF"));
  EXPECT_THAT(compile_source(support_source(), 90, cache).ptx, HasSubstr("discard.global.L2"));
  static_cast<void>(compile_source(support_source() + "\n", 90, cache));
  EXPECT_EQ(entries(folder).size(), 3U);
}

TEST(Compile, LetsOneBadKernelFailAlone) {
  SKIP_IF_EMULATED();
  const Kernel good = generate_kernel(point_of("", "size = 64\npolicy = 'cs'"));
  const Kernel bad{"bad", "not CUDA", {}, {}};
  const std::vector<Program> programs = local_toolchain().compile({&good, &bad}, 90);
  ASSERT_EQ(programs.size(), 2U);
  EXPECT_THAT(programs[0].binary.ptx, HasSubstr("ld.global.cs.u32"));
  EXPECT_THAT(programs[1].error, HasSubstr("NVRTC failed"));
}

TEST(Compile, NamesTheArchitecturesThatNvrtcKnows) {
  SKIP_IF_EMULATED();
  EXPECT_THAT([] { static_cast<void>(compile_source("", 99, kernel_cache())); },
              testing::ThrowsMessage<Unavailable>(HasSubstr("sm_90")));
}

}  // namespace
}  // namespace cacheprobe::test
