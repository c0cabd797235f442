#include "core/support/decimal.h"
#include "core/support/encoding.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Encoding, FollowsTheByteOrderMark) {
  EXPECT_EQ(as_utf8({"\xff\xfe\xe9\0\x3d\xd8\0\xde", 8}, "f"), "é😀");
  EXPECT_EQ(as_utf8({"\xfe\xff\0\xe9\xd8\x3d\xde\0", 8}, "f"), "é😀");
  EXPECT_EQ(as_utf8("\xef\xbb\xbfé", "f"), "é");
  EXPECT_EQ(decoded_by_mark("\xff\xfe\x3d\xd8"), std::nullopt) << "half of a surrogate pair";
}

TEST(Encoding, ThatIsUnmarkedOrDamagedIsNamedByEveryReader) {
  const Scratch scratch;
  const std::string config = scratch.file("c.toml", "stream = [{ pattern = 'indices', file = 'x.ptx' }]");
  const std::string file = scratch.path("x.ptx");
  const std::string unmarked("1\0\n\0", 4);
  for (const auto& [bytes, cause] :
       {std::pair(unmarked, "no byte-order mark"), {"\xff\xfe" + unmarked + "2", "damaged"}}) {
    for (const char* name : {"x.ptx", "bundle.json"}) scratch.file(name, bytes);
    for (const std::vector<std::string>& command :
         std::vector<std::vector<std::string>>{{"run", file},
                                               {"run", config},
                                               {"run", config, "--target", file},
                                               {"run", scratch.folder.path()},
                                               {"import", file},
                                               {"report", file},
                                               {"verify", file}}) {
      EXPECT_THAT(cacheprobe(command).errors, AllOf(HasSubstr(cause), HasSubstr("as UTF-8"))) << command.back();
    }
  }
}

TEST(Decimal, IsOneFiniteNumberWithAPoint) {
  for (const auto& [text, value] : {std::pair("+1.5", 1.5), {"-.5E+1", -5}, {"2.", 2}, {"1e-999", 0}})
    EXPECT_EQ(parse_decimal(text), value) << text;
  for (const char* text : {"", "+", "+-1", "++1", " 1", "1,5", "1e", "0x10", "inf", "-nan", "1e999", "0.1e+999"})
    EXPECT_EQ(parse_decimal(text), std::nullopt) << text;
}

}  // namespace
}  // namespace cacheprobe::test
