#include "core/support/printable.h"

#include "helpers.h"

namespace cacheprobe::test {
namespace {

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
