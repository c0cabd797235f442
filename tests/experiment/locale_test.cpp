#include <clocale>
#include <cstdlib>

#include "core/target/quantity.h"
#include "experiment/config/index_file.h"
#include "parts.h"
#include "results/profile_samples.h"

namespace cacheprobe::test {
namespace {

// A machine may have no such locale, so one is compiled here by the C library's own localedef.
locale_t decimal_comma_locale(const Scratch& scratch) {
  std::string characters = "<code_set_name> ASCII\n<escape_char> /\nCHARMAP\n";
  for (int code = 0; code < 128; ++code) characters += formatted("<U{0:04X}> /x{0:02x}\n", code);
  const std::string numbers =
      "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n";
  static_cast<void>(run_process({"/usr/bin/localedef", "-c", "-f", scratch.file("map", characters + "END CHARMAP\n"),
                                 "-i", scratch.file("source", numbers), scratch.path("comma")}));
  setenv("LOCPATH", scratch.path("").c_str(), 1);
  const locale_t locale = newlocale(LC_NUMERIC_MASK, "comma", nullptr);
  unsetenv("LOCPATH");
  return locale;
}

class DecimalCommaLocale : public testing::Test {
 protected:
  void SetUp() override {
    if (is_emulated() || !std::filesystem::exists("/usr/bin/localedef")) GTEST_SKIP() << "localedef cannot be run here";
    locale_ = decimal_comma_locale(scratch_);
    ASSERT_NE(locale_, nullptr);
    uselocale(locale_);
  }

  void TearDown() override {
    uselocale(LC_GLOBAL_LOCALE);
    if (locale_ != nullptr) freelocale(locale_);
  }

 private:
  Scratch scratch_;
  locale_t locale_ = nullptr;
};

TEST_F(DecimalCommaLocale, ChangesNoNumberThatIsRead) {
  ASSERT_EQ(std::strtod("1.5", nullptr), 1) << "the locale is not in force";
  EXPECT_EQ(parse_quantity("1.5KiB", {}).value, 1536);
  EXPECT_EQ(parse_rate("12.5%"), 0.125);
  EXPECT_EQ(point_of("", "size = 64\npersist = 0.25").streams[0].persist, 0.25);
  EXPECT_EQ(parse_index_table("1.200000e+01", "i").entries.at(0), 12U);
  EXPECT_EQ(imported_point(ncu_csv("8.7", {{"a", "2.5", "%"}})).metrics.values.at("a").value, 2.5);
}

}  // namespace
}  // namespace cacheprobe::test
