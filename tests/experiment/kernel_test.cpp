#include "experiment/streams/kernel.h"

#include <cstring>

#include "experiment/streams/arguments.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

std::string kernel_name(const std::string& launch, const std::string& stream) {
  return generate_kernel(point_of(launch, stream)).name;
}

TEST(Kernel, IsSharedByPointsThatDifferInArgumentsAlone) {
  const std::string plain = kernel_name("", "size = 4096");
  EXPECT_EQ(kernel_name("blocks = 3\nthreads = 33\npasses = 9\nwarmup = 1\nscope = 'block'",
                        "size = '1GiB'\nstride = 64\noffset = 8"),
            plain);
  EXPECT_EQ(kernel_name("", "size = 4096\nname = 'other'"), plain);
  EXPECT_NE(kernel_name("", "size = 4096\npolicy = 'cg'"), plain);
  EXPECT_NE(kernel_name("in_flight = 2", "size = 4096"), plain);
}

TEST(Kernel, WidensItsIndicesOnlyWhenItMust) {
  EXPECT_THAT(generate_kernel(point_of("", "size = '4GiB'")).definition, HasSubstr("Walk<u32"));
  EXPECT_THAT(generate_kernel(point_of("", "size = '8GiB'")).definition, HasSubstr("Walk<u64"));
}

TEST(Kernel, HasNoLoopForOnePassOfACover) {
  EXPECT_FALSE(generate_kernel(point_of("blocks = 'cover'", "size = 4096")).loops);
  for (const char* more : {"passes = 2", "warmup = 1", "scope = 'block'"}) {
    EXPECT_TRUE(generate_kernel(point_of(std::string("blocks = 'cover'\n") + more, "size = 4096")).loops) << more;
  }
}

TEST(Arguments, SplitAPassIntoRoundsAndATail) {
  const Point point = point_of("blocks = 2\nthreads = 10\nin_flight = 3\npasses = 5", "size = 520\noffset = 8");
  const std::vector<std::byte> bytes = pack_arguments(point, generate_kernel(point), Extent::whole, {{{4096}}});
  ptx::Control control{};
  ptx::StreamArguments stream{};
  std::memcpy(&control, bytes.data(), sizeof control);
  std::memcpy(&stream, &bytes.at(stream_arguments_offset(1, 0)), sizeof stream);
  EXPECT_EQ(control.bounds.rounds, 2U);
  EXPECT_EQ(control.bounds.tail, 10U);
  EXPECT_EQ(control.bounds.passes, 5U);
  EXPECT_EQ(control.checksum_mask, 0U);
  EXPECT_EQ(stream.base, 4104U);
}

}  // namespace
}  // namespace cacheprobe::test
