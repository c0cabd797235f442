#include "core/support/files.h"
#include "core/target/catalogue.h"
#include "core/target/quantity.h"
#include "core/target/target_file.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

TEST(Quantity, ReadsSizesAsPeopleTypeThem) {
  const Target target = load_target("h200");
  const auto bytes = [&](const char* text) { return parse_quantity(text, target).value; };
  for (const char* text : {"16384", "16KiB", "16 kb", "16K", " 16 KB ", "16384 B", "1.6384e4"})
    EXPECT_EQ(bytes(text), 16384) << text;
  EXPECT_EQ(bytes("1.5MiB"), 1572864);
  EXPECT_EQ(bytes("0.5*L2"), 30 << 20);
  EXPECT_EQ(bytes("l1 * 2"), 512 << 10);
  EXPECT_EQ(bytes("2*SM"), 264);
}

TEST(Quantity, RefusesWhatCouldBeMisread) {
  for (const char* text :
       {"", "KiB", "16 kilo", "1,5MiB", "16,384", "0x10b", "inf", "nan", "1e999", "2*", "1.2.3", "16 384"}) {
    EXPECT_THAT(input_error([&] { return parse_quantity(text, {}); }), HasSubstr(std::string("`") + text + "`"))
        << text;
  }
}

TEST(Rate, IsAFractionOrAPercentage) {
  EXPECT_DOUBLE_EQ(parse_rate("0.93"), 0.93);
  EXPECT_DOUBLE_EQ(parse_rate("93 %"), 0.93);
  EXPECT_THAT(input_error([] { return parse_rate("93"); }), AllOf(HasSubstr("0.93"), HasSubstr("\"93%\"")));
}

struct Mistake {
  const char* text;
  int line;
  const char* message;
};

TEST(ConfigErrors, GiveFileLineCauseAndFix) {
  const std::vector<Mistake> mistakes{
      {"[[stream]]\nsize = 64\npolcy = 'ca'", 3, "did you mean `policy`?"},
      {"[[stream]]\nsize = 64\nthreads = 1", 3, "belongs under [launch]"},
      {"[lanch]\n[[stream]]\nsize = 64", 1, "did you mean `launch`?"},
      {"[stream]\nsize = 64", 1, "[[stream]]"},
      {"[[stream]]\nsize = 16KiB", 2, "in quotes"},
      {"[[stream]]\npolicy = 'ca'", 1, "has no size"},
      {"[[stream]]\nsize = 64\npolicy = [\n'ca',\n'no_allocate']", 5, "did you mean `L1::no_allocate`?"},
      {"[[stream]]\nsize = 64\npolicy = 'cg.L1::evict_last'", 3, "PTX forbids a cache operator"},
      {"[[stream]]\nsize = 64\nop = 'store'\npolicy = 'ca'", 4, "forbids `.ca` on a store"},
      {"[[stream]]\nsize = 64\npolicy = '__stcg'", 3, "set op = \"store\""},
      {"[[stream]]\nsize = 64\ntype = 'flaot4'", 3, "did you mean `float4`?"},
      {"[[stream]]\nsize = 64\npattern = 'randm'", 3, "did you mean `random`?"},
      {"[[stream]]\nsize = 64\noffset = 2", 3, "multiple of 4"},
      {"[[stream]]\nsize = 64\nstride = 128", 2, "less than one stride"},
      {"[[stream]]\nsize = -4", 2, "out of range"},
      {"[[stream]]\nsize = '1e30'", 2, "out of range"},
      {"[[stream]]\nsize = 64.5", 2, "not a whole number"},
      {"[[stream]]\nsize = []", 2, "empty"},
      {"[[stream]]\nsize = 1979-05-27", 2, "a number or a string"},
      {"[[stream]]\nsize = true", 2, "cannot read `true` as a number"},
      {"[[stream]]\nsize = 64\nwindow = 32", 3, "no effect"},
      {"[[stream]]\nsize = '=a.stride'\nstride = '=a.size'", 2, "depends on itself"},
      {"[[stream]]\nsize = '=z.size'", 2, "no stream named `z`"},
      {"[[stream]]\nsize = { from = 64, to = 4, step = 4 }", 2, "is above"},
      {"[=]", 1, "not valid TOML"},
      {"größe = 1", 1, "not valid TOML"},
      {"[[stream]]\nsize = { from = 4, to = 64, factor = 1 }", 2, "above 1"},
      {"[[stream]]\nsize = { from = 4, to = 64 }", 2, "`factor` or `step`"},
      {"[[stream]]\nsize = { from = 4, to = '1GiB', step = 4 }", 2, "100,000 points"},
      {"[[stream]]\nsize = 1024\npattern = 'chase'\ntype = 'u8'", 4, "u32 or u64"},
      {"[launch]\nthreads = 2048\n[[stream]]\nsize = 64", 2, "from 1 to 1,024"},
      {"[launch]\nblocks = 'fil'\n[[stream]]\nsize = 64", 2, "did you mean `fill`?"},
      {"[launch]\npasses = 2000000000\n[[stream]]\nsize = '1GiB'", 2, "the limit is"},
      {"[[stream]]\nsize = 64\n[[stream]]\nname = 'a'", 4, "two streams"},
      {"[[stream]]\nsize = 64\n[[case]]\nname = 'x'\na.polcy = 'ca'", 5, "did you mean `a.policy`?"},
      {"[[stream]]\nsize = 64\n[[expect]]\nl1_hitrate = 0", 4, "did you mean `l1_hit_rate`?"},
      {"[[stream]]\nsize = 64\n[[expect]]\nl1_hit_rate = { min = 93 }", 4, "\"93%\""},
      {"[[stream]]\nsize = 64\n[[expect]]\nl1_sectors = { min = 2, max = 1 }", 4, "above `max`"},
      {"[[stream]]\nsize = 64\n[[expect]]\nsass = 'remove'", 4, "did you mean `removed`?"},
      {"[[stream]]\nsize = 64\n[[expect]]\nwhen.a.size = 64", 3, "checks nothing"},
      {"[[stream]]\nsize = 64\n[[expect]]\nwhen.a.policy = 'cg'\nsass = 'ok'", 4, "picks none"},
      {"[[stream]]\nsize = 64\n[measure]\ncounters = ['l2 hits']", 4, "Nsight Compute"},
      {"schema = 2\n[[stream]]\nsize = 64", 1, "a later cacheprobe"},
  };
  for (const Mistake& mistake : mistakes) {
    EXPECT_THAT(input_error([&] { return plan_of(mistake.text); }),
                AllOf(StartsWith("test.toml:" + std::to_string(mistake.line) + ": "), HasSubstr(mistake.message)))
        << mistake.text;
  }
}

TEST(ConfigErrors, NameTheArgumentOfSet) {
  const auto error = [](const char* argument) {
    return input_error([&] { return plan_of("[[stream]]\nsize = 64", {argument}); });
  };
  EXPECT_THAT(error("a.siz=4"), AllOf(StartsWith("--set a.siz=4: "), HasSubstr("`a.size`")));
  EXPECT_THAT(error("a.size"), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(error("a.size=64,"), HasSubstr("empty"));
  EXPECT_THAT(error("launch.threads=1,024"), HasSubstr("thousands separator"));
  EXPECT_EQ(error("launch.threads=32,128,256"), "(no error)");
  EXPECT_THAT(error("a.size=big"), StartsWith("--set a.size=big: "));
}

TEST(ConfigFile, ReadsAsWindowsSavesItOrSaysWhyNot) {
  EXPECT_EQ(plan_of("\xef\xbb\xbf[[stream]]\r\nsize = ' 1 kb '\r\npattern = 'Random'\r\n")
                .points.at(0)
                .point.streams[0]
                .addresses.size,
            1024U);
  const std::u16string text = u"\ufeffname = '\u00b5\U0001f600'\nstream = [{ size = 64 }]";
  std::string little;
  std::string big;
  for (const char16_t unit : text) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8U)};
    big += {static_cast<char>(unit >> 8U), static_cast<char>(unit)};
  }
  for (const std::string& saved : {little, big}) EXPECT_EQ(config_of(saved).name, "\u00b5\U0001f600");
  EXPECT_THAT(input_error([&] { return config_of(little.substr(2)); }), HasSubstr("no byte-order mark"));
  EXPECT_THAT(input_error([] {
                return config_of(
                    std::string("\x7f"
                                "ELF\0\0\0",
                                7));
              }),
              HasSubstr("not text"));
}

TEST(ConfigFile, HasLimits) {
  const TemporaryFolder folder;
  replace_file(folder.path() / "big.toml", std::string(most_config_bytes + 1, '\n'));
  EXPECT_THAT(input_error([&] { return load_config(folder.path() / "big.toml"); }), HasSubstr("1 MiB"));
  EXPECT_THAT(input_error([&] { return load_config(folder.path() / "none.toml"); }), HasSubstr("No such file"));
  std::string streams;
  for (std::size_t i = 0; i <= most_streams; ++i) streams += "[[stream]]\nsize = 64\n";
  EXPECT_THAT(input_error([&] { return config_of(streams); }), HasSubstr("16 streams"));
}

std::string many_times(const std::string& text, std::size_t count) {
  std::string repeated;
  while (count-- > 0) repeated += text;
  return repeated;
}

TEST(ConfigFile, RefusesDepthThatWouldOverflowTheStack) {
  const std::string key = many_times("a.", 200'000) + "a";
  const std::string quoted_key = many_times("'a' . ", 50'000) + "a";
  for (const std::string& text : {key + " = 1", "[" + key + "]", "[[" + key + "]]", "x = { " + key + " = 1 }",
                                  quoted_key + " = 1", R"(x = { y = """a\""""", z = '\', )" + key + " = 1 }",
                                  "x = " + many_times("[", 100'000), "x = " + many_times("{a.a.a=", 50'000)}) {
    EXPECT_THAT(input_error([&] { return config_of("# it's\n" + text); }),
                AllOf(StartsWith("test.toml:2: "), HasSubstr("16 parts")))
        << text.substr(0, 40);
  }
  EXPECT_THAT(input_error([&] { return parse_target(key + " = 1", "t"); }), StartsWith("t:1: a dotted key"));
  const std::string error = input_error([&] { return config_of("stream = [{}]", {"a.size={" + key + " = 1}"}); });
  EXPECT_THAT(error, HasSubstr("16 parts"));
  EXPECT_LT(error.size(), 500U);

  const std::string dots = many_times(".[", 40);
  EXPECT_EQ(config_of("description = '''\n" + dots + "''' # " + dots + "\nstream = [{ size = 64 }]").description, dots);
}

TEST(ConfigFile, LimitsWhatEveryPointWouldCopy) {
  const auto error = [](const std::string& text) { return input_error([&] { return plan_of(text); }); };
  const std::string name(most_name_bytes + 1, 'x');
  const std::string stream = "[[stream]]\nsize = 64\n";
  EXPECT_THAT(error(stream + "name = '" + name + "'"), HasSubstr("256 bytes"));
  EXPECT_THAT(error(stream + "[[case]]\nname = '" + name + "'"), HasSubstr("256 bytes"));
  EXPECT_THAT(error(stream + "[[expect]]\n" + name + ".a = 1"), HasSubstr("256 bytes"));
  EXPECT_THAT(error(stream + "file = '" + std::string(most_value_bytes + 1, 'x') + "'"), HasSubstr("4,096 bytes"));
  EXPECT_THAT(error(stream + "[measure]\ncounters = [" + many_times("'a__b.sum', ", 1001) + "]"),
              HasSubstr("1,000 counters"));
  EXPECT_THAT(error(stream + "offset = [" + many_times("{ from = 4, to = 4, factor = 1.000002 }, ", 50) + "]"),
              HasSubstr("2,000,000 steps"));
}

TEST(SetValues, ThatCanBeReadTwoWaysAreRefused) {
  const auto error = [](const char* argument) {
    return input_error([&] { return config_of("stream = [{}]", {argument}); });
  };
  for (const char* argument : {"a.size=65,536", "a.size=8,192", "a.size=4,194,304", "a.size=16,384,32,768",
                               "a.size=4096,16,384", "a.size=1MiB,262,144", "launch.passes=1,500"})
    EXPECT_THAT(error(argument), HasSubstr("can be read two ways")) << argument;
  for (const char* argument : {"a.size=16,32,64KiB", "a.size=64,32,16KiB", "a.size=16KiB,32,64", "a.size=1,5MiB",
                               "a.size=1,536KiB", "a.size=0.5,1,2*L2", "launch.blocks=1,2,4*SM"})
    EXPECT_THAT(error(argument), HasSubstr("no unit")) << argument;
  EXPECT_THAT(error("a.size=16,32,64KiB"), AllOf(HasSubstr("16 and 32"), HasSubstr(R"([16, 32, "64KiB"])")));
  EXPECT_THAT(input_error([] { return plan_of("stream = [{ size = 64 }]", {"launch.passes=10.000"}); }),
              HasSubstr("thousands separator"));
  EXPECT_EQ(plan_of("stream = [{ size = 64 }]", {"launch.blocks=1,2*SM"}).points.size(), 2U);
}

TEST(SetValues, ThatAreSweepsStaySweeps) {
  for (const char* argument :
       {"launch.threads=32,128", "launch.threads=96,160", "a.stride=32,128", "launch.blocks=132,264",
        "launch.passes=10,100", "launch.passes=1,5,100", "a.size=4096,1MiB", "a.size=512,1KiB", "a.offset=0,4KiB",
        "a.size=16,32B", "launch.carveout=25,50%", "launch.blocks=1,fill", "a.size=[65,536]", "a.size=65, 536",
        "a.file=1,024.txt"}) {
    EXPECT_GE(config_of("stream = [{}]", {argument}).overrides.at(0).values.size(), 2U) << argument;
  }
}

TEST(TypeNames, OfPtxAndCudaHaveTheirWidths) {
  const std::vector<std::pair<int, std::vector<const char*>>> widths{
      {1, {"b8", "s8", "signed char", "bool", "__nv_fp8_e4m3"}},
      {2, {"b16", ".s16", "f16", "bf16", "half", "__half", "__nv_bfloat16"}},
      {4, {"b32", "s32", "f16x2", "half2", "nv_bfloat162", "v2.b16", "char4", "std::int32_t"}},
      {8, {"b64", "s64", "long", "size_t", "v2.s32", "v4.f16"}},
      {16, {"b128", "__int128", "v4.b32", "v2.b64", "ulong2"}},
      {32, {"v8.b32", "double4_32a"}}};
  for (const auto& [bytes, names] : widths) {
    for (const char* name : names) EXPECT_EQ(parse_data_type(name).bytes(), bytes) << name;
  }
  EXPECT_EQ(plan_of("stream = [{ size = 64 }]", {"a.type=b32,b128,s32,half"}).points.size(), 4U);
  EXPECT_THAT(input_error([] { return parse_data_type("float3"); }), HasSubstr("three parts"));
}

// The sample is never edited: it stands for the files that users keep.
TEST(ConfigFile, Schema1KeepsItsMeaning) {
  const Plan plan = make_plan(load_config(source_file("tests/data/formats/config-1.toml")), load_target("h200"));
  EXPECT_EQ(plan.name, "every-key");
  EXPECT_THAT(plan.axes, testing::ElementsAre("case", "launch.threads", "table.policy", "table.size"));
  EXPECT_THAT(plan.counters, testing::ElementsAre("lts__t_sectors.sum"));
  ASSERT_EQ(plan.points.size(), 18U);
  const Point& first = plan.points[0].point;
  EXPECT_EQ(first.launch.blocks, 264U);
  EXPECT_EQ(ptx_instruction(first.streams[0].access), "ld.global.nc.L1::no_allocate.v4.f32");
  EXPECT_EQ(ptx_instruction(first.streams[1].access), "st.cs.v4.f32");
  EXPECT_EQ(first.streams[0].addresses, (Addresses{Pattern::random, 16384, 32, 16, 1000, 64, 4096, 7, 16, 0, 0, 1}));
  EXPECT_EQ(first.streams[1].addresses.size, 16384U);
  EXPECT_EQ(plan.points[0].expectations.size(), 4U);
  EXPECT_EQ(plan.points[2].expectations.size(), 1U);
}

}  // namespace
}  // namespace cacheprobe::test
