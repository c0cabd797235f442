#include "core/support/decimal.h"
#include "core/support/encoding.h"
#include "core/support/printable.h"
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

TEST(Printable, EscapesWhatControlsOrReordersTheDisplay) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\x1b[2J", R"(\u001b[2J)"},
      {std::string("a\0b\x7f", 4), R"(a\u0000b\u007f)"},
      {"over\rwritten", R"(over\u000dwritten)"},
      {"\xc2\x9b", R"(\u009b)"},
      {{'\xe2', '\x80', '\xae', '\xe2', '\x81', '\xa6'}, R"(\u202e\u2066)"},
      {"\x9b", R"(\x9b)"},
      {"\xc0\x9b", R"(\xc0\x9b)"},
      {"\xed\xa0\x80", R"(\xed\xa0\x80)"},
      {"\xf4\x90\x80\x80", R"(\xf4\x90\x80\x80)"},
      {"cut \xe2\x80", R"(cut \xe2\x80)"},
      {"one\r\ntwo", "one\ntwo"},
      {"café ±\t漢字 😀\n", "café ±\t漢字 😀\n"}};
  for (const auto& [text, shown] : cases) {
    EXPECT_EQ(printable(text), shown);
    EXPECT_EQ(printable(shown), shown);
  }
}

TEST(ShellQuoted, IsReadBackByAShellAsTheSamePath) {
  EXPECT_EQ(shell_quoted("out/my-bundle.2"), "out/my-bundle.2");
  EXPECT_EQ(shell_quoted("my dir"), "'my dir'");
  EXPECT_EQ(shell_quoted("-o"), "./-o");
  for (const std::string path : {"it's", "$HOME", "a;b", "*", "~", "a\"b\\", "two\nlines", "\x1b[1 '2", "é\xff"}) {
    const std::string word = shell_quoted(path);
    EXPECT_EQ(printable(word), word);
    EXPECT_EQ(run_process({"bash", "-c", "printf %s " + word}).output, path);
  }
}

}  // namespace
}  // namespace cacheprobe::test
