#include "run/programs/picker.h"

#include "core/support/names.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

// Launches kernels as a program's process would, and captures when it is told to.
struct PickedProgram {
  explicit PickedProgram(LaunchChoice choice) : picker(std::move(choice)) {}

  void launch(const std::string& kernel, std::uint64_t nanoseconds, int times = 1, const std::string& failure = "") {
    for (int i = 0; i < times; ++i) {
      const std::uint64_t number = totals[kernel].launches + 1;
      if (number == next.emplace(kernel, 1).first->second) {
        const LaunchPicker::Decision decision = picker.offer(kernel, number, totals);
        ++offers;
        next[kernel] = decision.next_offer;
        for (const std::string& dropped : decision.dropped) EXPECT_EQ(on_disk.erase(dropped), 1U);
        if (decision.captures) picker.settle(kernel, failure);
        EXPECT_TRUE(!decision.captures || !failure.empty() || on_disk.emplace(kernel, number).second);
      }
      totals[kernel].launches = number;
      totals[kernel].nanoseconds += nanoseconds;
    }
  }

  LaunchPicker picker;
  KernelTotals totals;
  std::map<std::string, std::uint64_t> next;
  std::map<std::string, std::uint64_t> on_disk;  // The launch of each kernel.
  int offers = 0;
};

TEST(LaunchPicker, KeepsTheFiveLongestOfManyAndFewOnDisk) {
  PickedProgram program({});
  for (std::uint64_t i = 0; i < 40; ++i) {
    const std::uint64_t time = i * 17 % 40 + 1;
    program.launch("k" + std::to_string(time), time);
    EXPECT_LE(program.on_disk.size(), 9U);
  }
  EXPECT_THAT(program.picker.picked(program.totals), ElementsAre("k40", "k39", "k38", "k37", "k36"));
  EXPECT_THAT(program.picker.passed_over(program.totals), IsEmpty());
}

TEST(LaunchPicker, CapturesAShortKernelAgainOnceItAddsUpAndAsksRarely) {
  PickedProgram program({.most = 1});
  program.launch("often", 1);
  for (const char* name : {"a", "b", "c", "d", "e"}) program.launch(name, 1000);
  ASSERT_FALSE(program.on_disk.contains("often"));
  program.launch("often", 1, 20000);
  EXPECT_THAT(program.picker.picked(program.totals), ElementsAre("often"));
  EXPECT_GT(program.on_disk.at("often"), 1000U);
  EXPECT_LT(program.offers, 60);
}

TEST(LaunchPicker, SoonLooksAgainAtAKernelThatAnAutotunerTries) {
  PickedProgram program({.most = 1});
  program.launch("tuned", 1);
  program.launch("other", 1000);
  const LaunchPicker::Decision decision = program.picker.offer("tuned", 160, program.totals, true);
  EXPECT_FALSE(decision.captures);
  EXPECT_EQ(decision.next_offer, 171);
}

TEST(LaunchPicker, TakesTheNamedLaunchOfTheNamedKernels) {
  PickedProgram program({.kernels = {"gather(", "scan"}, .launch = 3});
  program.launch("_Z6gatherPf", 1, 5);
  program.launch("scan", 1, 2);
  program.launch("other", 100, 5);
  EXPECT_THAT(program.on_disk, ElementsAre(Pair("_Z6gatherPf", 3)));
  EXPECT_THAT(program.picker.passed_over(program.totals), ElementsAre(Pair("scan", "it has no launch 3")));
}

TEST(LaunchPicker, SaysWhyALongerKernelWasNotTaken) {
  PickedProgram program({.most = 1});
  program.launch("waits", 900, 10, "it waits for the host");
  program.launch("plain", 100);
  program.launch("short", 1, 1, "it uses a texture");
  program.totals["in_graph"] = {.launches = 4, .from_graphs = 4, .nanoseconds = 500};
  EXPECT_TRUE(program.picker.offer("crashes", 1, program.totals).captures);
  program.totals["crashes"] = {.launches = 1, .nanoseconds = 200};
  EXPECT_THAT(program.picker.picked(program.totals), ElementsAre("plain"));
  EXPECT_THAT(program.picker.passed_over(program.totals),
              ElementsAre(Pair("crashes", "its process ended during the capture"),
                          Pair("in_graph", testing::StartsWith("it runs only in CUDA graphs that have other nodes")),
                          Pair("waits", "it waits for the host")));
}

TEST(LaunchPicker, TakesNoOtherLaunchForTheNamedOne) {
  LaunchPicker picker({.launch = 1});
  EXPECT_FALSE(picker.offer("k", 2, {}).captures);
  EXPECT_THAT(picker.passed_over({}), ElementsAre(Pair("k", testing::HasSubstr("while a CUDA graph"))));
}

TEST(LaunchPicker, CapturesAKernelOnceThoughTwoProcessesOfferIt) {
  LaunchPicker picker({});
  EXPECT_TRUE(picker.offer("k", 1, {}).captures);
  EXPECT_FALSE(picker.offer("k", 1, {}).captures);
}

}  // namespace
}  // namespace cacheprobe::test
