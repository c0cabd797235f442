#include <random>
#include <utility>

#include "core/support/text.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;

// Each point as the values of its axes.
std::vector<std::string> points_of(const Plan& plan) {
  std::vector<std::string> labels;
  for (const PlannedPoint& planned : plan.points) {
    std::vector<std::string> values;
    values.reserve(plan.axes.size());
    for (const std::string& axis : plan.axes) values.push_back(value_text(axis, *planned.point.param(axis)));
    labels.push_back(joined(values, "/"));
  }
  return labels;
}

std::vector<std::size_t> expectation_counts(const Plan& plan) {
  std::vector<std::size_t> counts;
  counts.reserve(plan.points.size());
  for (const PlannedPoint& planned : plan.points) counts.push_back(planned.expectations.size());
  return counts;
}

TEST(Defaults, FollowTheContract) {
  const Point point = point_of("", "size = '1MiB'");
  EXPECT_EQ(point.launch.blocks, 132U * 8);
  EXPECT_EQ(point.launch.threads, 256U);
  EXPECT_EQ(point.launch.in_flight, 4U);
  EXPECT_EQ(point.launch.cache, CacheState::cold);
  EXPECT_EQ(point.streams[0].name, "a");
  EXPECT_EQ(point.streams[0].addresses.accesses, 262144U);

  EXPECT_EQ(point_of("threads = 768", "size = 64").launch.blocks, 132U * 2);
  EXPECT_EQ(point_of("blocks = 'cover'", "size = 4100").launch.blocks, 5U);
  EXPECT_EQ(point_of("blocks = 'cover'\nin_flight = 4", "size = 4100").launch.blocks, 2U);

  const Point chase = point_of("", "size = 4096\npattern = 'chase'");
  EXPECT_EQ(chase.launch.blocks * chase.launch.threads, 1U);
  EXPECT_EQ(chase.streams[0].addresses.stride, 128U);
}

TEST(Sweep, MultipliesAxesInFileOrder) {
  EXPECT_THAT(points_of(plan_of("[[stream]]\nsize = [64, 128]\npolicy = ['ldg', 'ld']\ntype = ['u32']")),
              ElementsAre("64 B/nc", "64 B/default", "128 B/nc", "128 B/default"));
}

// A range by a factor, one by a step, or a list; and the values that it stands for.
std::pair<std::string, std::vector<std::uint64_t>> random_axis(std::mt19937& random) {
  const std::uint64_t step = 2 + random() % 3;
  const auto kind = random() % 3;
  std::vector<std::uint64_t> values{2 + random() % 9};
  for (auto more = random() % 3; more > 0; --more)
    values.push_back(kind == 0 ? values.back() * step : values.back() + step);
  if (kind < 2) {
    return {formatted("{{ from = {}, to = {}, {} = {} }}", values.front(), values.back() + random() % 2,
                      kind == 0 ? "factor" : "step", step),
            values};
  }
  std::shuffle(values.begin(), values.end(), random);
  std::string list;
  for (const std::uint64_t value : values) list += formatted("{}{}", list.empty() ? "" : ", ", value);
  return {list, values};
}

TEST(Sweep, OfRandomListsAndRangesIsTheirProductInOrder) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::string> keys{"launch.threads", "launch.passes", "launch.warmup", "launch.blocks", "a.seed"};
    std::shuffle(keys.begin(), keys.end(), random);
    keys.resize(1 + random() % keys.size());
    std::vector<std::string> overrides;
    std::vector<std::vector<std::uint64_t>> wanted(1);
    for (const std::string& key : keys) {
      const auto [text, values] = random_axis(random);
      overrides.push_back(formatted("{}={}", key, text));
      for (const std::vector<std::uint64_t>& start : std::exchange(wanted, {})) {
        for (const std::uint64_t value : values) wanted.emplace_back(start).push_back(value);
      }
    }

    std::vector<std::vector<std::uint64_t>> found;
    for (const PlannedPoint& planned : plan_of("stream = [{ size = 4096, pattern = 'random' }]", overrides).points) {
      found.emplace_back();
      for (const std::string& key : keys) found.back().push_back(std::get<std::uint64_t>(*planned.point.param(key)));
    }
    ASSERT_EQ(found, wanted) << joined(overrides, " ");
  }
}

TEST(Sweep, RangesIncludeTheirEnd) {
  EXPECT_THAT(points_of(plan_of("[[stream]]\nsize = { from = '1K', to = '4K', factor = 2 }")),
              ElementsAre("1 KiB", "2 KiB", "4 KiB"));
  EXPECT_THAT(points_of(plan_of("[[stream]]\nsize = [4, { from = 8, to = 21, step = 6 }]")),
              ElementsAre("4 B", "8 B", "14 B", "20 B"));
  EXPECT_THAT(points_of(plan_of("[[stream]]\nsize = { from = 100, to = 121, factor = 1.1 }")),
              ElementsAre("100 B", "110 B", "121 B"));
}

TEST(Sweep, ACaseReplacesAnAxisAndSetReplacesBoth) {
  const std::string text = "[[stream]]\nsize = [64, 128]\n[[case]]\nname = 'x'\n[[case]]\nname = 'y'\na.size = 256";
  EXPECT_THAT(points_of(plan_of(text)), ElementsAre("x/64 B", "x/128 B", "y/256 B"));
  EXPECT_THAT(points_of(plan_of(text, {"a.size=1MiB, 2MiB"})), ElementsAre("x/1 MiB", "x/2 MiB", "y/1 MiB", "y/2 MiB"));
  EXPECT_THAT(points_of(plan_of(text, {"case=y", "a.size={from=4,to=8,step=4}"})), ElementsAre("4 B", "8 B"));
}

TEST(Sweep, AFollowerIsNoAxis) {
  const Plan plan =
      plan_of("[[stream]]\nsize = [64, 128]\npolicy = 'cs'\n[[stream]]\nsize = '=a.size'\npolicy = '=a.policy'");
  ASSERT_EQ(plan.points.size(), 2U);
  EXPECT_EQ(plan.points[1].point.streams[1].addresses.size, 128U);
  EXPECT_EQ(plan.points[1].point.streams[1].access.policy.name(), "cs");
}

TEST(When, PicksPointsWhateverTheSpelling) {
  const std::string sweep =
      "[launch]\nblocks = ['fill', 1]\n[[stream]]\nsize = [1024, 2048]\npolicy = 'nc'\n[[expect]]\nsass = 'ok'\n";
  EXPECT_THAT(expectation_counts(plan_of(sweep + "when = { a.size = '1 kb', a.policy = '__ldg' }")),
              ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(expectation_counts(plan_of(sweep + "when.a.size = { min = 1025 }")), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(expectation_counts(plan_of(sweep + "when = { 'launch.blocks' = 'fill' }")), ElementsAre(1, 1, 0, 0));
}

TEST(When, MayBeLeftIdleBySetButNotByTheFile) {
  const std::string text = "[[stream]]\nsize = 64\n[[expect]]\nsass = 'ok'\nwhen.a.size = ";
  EXPECT_THAT(expectation_counts(plan_of(text + "64", {"a.size=128"})), ElementsAre(0));
  EXPECT_THAT(input_error([&] { return plan_of(text + "32", {"a.size=128"}); }), testing::HasSubstr("picks none"));
}

std::string sweep_error(const std::string& text, const std::vector<std::string>& overrides = {}) {
  return input_error([&] { return plan_of(text, overrides); });
}

TEST(Sweep, RefusesAValueTwiceHoweverItIsSpelled) {
  const std::string text = "stream = [{ size = 64 }]\ncase = [{ name = 'x' }]";
  for (const char* argument : {"launch.blocks=[64,64]", "a.size=16KiB,16384", "a.size=0.5*L2,l2*0.5", "a.policy=ldg,nc",
                               "a.type=float4,v4.f32", "a.persist=0.5,50%", "target=h100,H100", "case=x,x"})
    EXPECT_THAT(sweep_error(text, {argument}), testing::HasSubstr("repeats the value")) << argument;
  EXPECT_THAT(sweep_error("[[stream]]\nsize = [64,\n128,\n'64B']"),
              testing::StartsWith("test.toml:4: a.size: the sweep repeats"));
}

TEST(Sweep, KeepsValuesThatAreEqualOnOneGpuOnly) {
  const std::string text = "stream = [{ size = 64 }]";
  for (const char* argument :
       {"a.size=0.5*L2,30MiB", "a.size=240*L1,L2", "launch.blocks=fill,1056", "launch.blocks=SM,132"})
    EXPECT_EQ(plan_of(text, {argument}).points.size(), 2U) << argument;
}

TEST(Sweep, TakesAValueThatRangesShareOnce) {
  EXPECT_THAT(
      points_of(plan_of("[[stream]]\nsize = [{ from = 4, to = 8, step = 4 }, { from = 8, to = 16, factor = 2 }, 16]")),
      ElementsAre("4 B", "8 B", "16 B"));
}

TEST(IdleKey, IsNotHiddenByAnOption) {
  const std::string idle = "[[stream]]\nsize = 1024\nrecord = 128";
  for (const char* argument : {"target=h100", "launch.passes=2", "a.policy=cg", "a.pattern=linear", "a.pattern=tiled"})
    EXPECT_THAT(sweep_error(idle, {argument}), testing::StartsWith("test.toml:3: a.record has no effect")) << argument;
  EXPECT_THAT(sweep_error("[[stream]]\nrecord = 128", {"a.size=1024"}), testing::HasSubstr("no effect"));
  EXPECT_EQ(sweep_error(idle, {"a.pattern=random"}), "(no error)");
  EXPECT_THAT(sweep_error("stream = [{ size = 64 }]\nexpect = [{ phase2.l1_hit_rate = 1 }]", {"target=h100"}),
              testing::HasSubstr("no stream has that phase"));
}

TEST(IdleKey, CannotBeSetButMayBeLeftIdleBySet) {
  const std::string plain = "stream = [{ size = 1024 }]";
  for (const char* argument : {"a.record=128,256", "a.skew=2", "a.fraction=0.25,0.5", "a.seed=1,2"})
    EXPECT_THAT(sweep_error(plain, {argument}), testing::HasSubstr("has no effect")) << argument;
  EXPECT_THAT(sweep_error(plain, {"a.pattern=chase", "launch.in_flight=1,2"}), testing::HasSubstr("has no effect"));
  EXPECT_EQ(sweep_error(plain, {"a.seed=2"}), "(no error)");
  EXPECT_EQ(plan_of("stream = [{ size = 1024, seed = [1, 2] }]").points.size(), 2U);

  const std::string random = "stream = [{ size = 1024, pattern = 'random', record = 128 }]";
  EXPECT_EQ(sweep_error(random, {"a.pattern=linear"}), "(no error)");
  EXPECT_EQ(sweep_error(random + "\ncase = [{ name = 'x' }, { name = 'y', a.pattern = 'linear' }]", {"case=y"}),
            "(no error)");
  EXPECT_THAT(sweep_error(random, {"a.pattern=linear", "a.record=64"}), testing::HasSubstr("has no effect"));
}

TEST(When, PicksTheSamePointsAsALookAtEach) {
  const std::string sweep =
      "target = ['h100', 'a100']\n[[stream]]\nsize = [1024, 2048, '20MiB']\n"
      "stride = [4, 1024]\n[[expect]]\nsass = 'ok'\n";
  const auto picked = [&](const std::string& when) {
    std::string marks;
    for (const std::size_t count : expectation_counts(plan_of(sweep + when))) marks += std::to_string(count);
    return marks;
  };
  EXPECT_EQ(picked("when.a.size = { min = 2048, max = '1MiB' }"), "001100001100");
  EXPECT_EQ(picked("when.a.size = '0.5*L2'"), "000000000011");
  EXPECT_EQ(picked("when.a.size = ['1K', 1024]"), "110000110000");
  EXPECT_EQ(picked("when.a.size = '=a.stride'"), "010000010000");
  EXPECT_EQ(picked("when = { a.stride = 4, target = 'a100', a.size = { max = 2048 } }"), "000000101000");
}

TEST(When, WithBoundsLeavesOutTheDriversOwnFetchSize) {
  const std::string text =
      "launch.l2_fetch = ['default', 32, 128]\nstream = [{ size = 64 }]\n[[expect]]\nsass = 'ok'\n";
  EXPECT_THAT(expectation_counts(plan_of(text + "when.launch.l2_fetch.min = 64")), ElementsAre(0, 0, 1));
  EXPECT_THAT(sweep_error(text + "when.a.policy.min = 'ca'"), testing::HasSubstr("not a number"));
}

TEST(When, GivesEachOfManyCasesItsOwnExpectation) {
  constexpr std::size_t count = 1000;
  std::string text = "stream = [{ size = 64 }]\n";
  for (std::size_t i = 0; i < count; ++i)
    text += formatted("[[case]]\nname = 'c{0}'\n[[expect]]\nwhen.case = 'c{0}'\nl1_sectors = {0}\n", i);
  const Plan plan = plan_of(text);
  ASSERT_EQ(plan.points.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    ASSERT_EQ(plan.points[i].expectations.size(), 1U);
    EXPECT_EQ(plan.points[i].expectations[0].min, i);
  }
}

}  // namespace
}  // namespace cacheprobe::test
