// CUPTI's host API knows each chip's counters with no GPU. So what we ask of chips that we do not have can be checked.
#include <cupti_version.h>

#include <span>

#include "core/result/readings.h"
#include "core/support/decimal.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "cuda/cupti.h"
#include "cuda/handles.h"
#include "cuda/instruction_counts.h"
#include "experiment/streams/export/export.h"
#include "experiment/streams/stream_launch.h"
#include "helpers.h"
#include "measuring/class_counts.h"
#include "measuring/counting.h"
#include "measuring/measure.h"
#include "results/profile_samples.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

// What a made-up launch counts: 400 of its 1,000 sectors hit L1, and 150 of the 600 that reach L2 hit there.
double made_up_count(const std::string& counter) {
  static const std::map<std::string, double> counts{{counters::load_requests, 250},
                                                    {counters::store_requests, 10},
                                                    {counters::l1_sectors, 1000},
                                                    {counters::l1_hits, 400},
                                                    {counters::l2_sectors, 600},
                                                    {counters::l2_near_hits, 150},
                                                    {"lts__t_sectors_srcunit_tex.sum", 600},
                                                    {counters::dram_reads, 450},
                                                    {counters::dram_op_reads, 450},
                                                    {counters::dram_writes, 40},
                                                    {counters::dram_op_writes, 40},
                                                    {"dram__bytes_read.sum", 14400},
                                                    {"dram__bytes_op_read.sum", 14400},
                                                    {"dram__bytes_write.sum", 1280},
                                                    {"dram__bytes_op_write.sum", 1280},
                                                    {counters::of_system_l2(counters::l2_sectors), 400},
                                                    {counters::of_system_l2(counters::l2_near_hits), 50}};
  return counts.contains(counter) ? counts.at(counter) : 0;
}

// It has the counters that CUPTI lists for a chip, and fails the test if it is asked for others.
class ListedChip : public CounterSource {
 public:
  explicit ListedChip(std::string chip) : name(std::move(chip)) {
    const auto host = open_host();
    CACHEPROBE_CUPTI_PARAMETERS(Profiler_Host_GetBaseMetrics, query);
    query.pHostObject = host.get();
    query.metricType = CUPTI_METRIC_TYPE_COUNTER;
    CACHEPROBE_CUPTI(cuptiProfilerHostGetBaseMetrics, query);
    listed_.insert(query.ppMetricNames, query.ppMetricNames + query.numMetrics);
  }

  [[nodiscard]] bool has(const std::string& counter) const { return listed_.contains(split(counter, '.').front()); }
  [[nodiscard]] bool has_unit(const std::string& unit) const {
    return std::ranges::any_of(listed_, [&](const std::string& counter) { return counter.starts_with(unit + "__"); });
  }

  // It is 0 for a chip that this test does not know. One whose name ends in a letter has an architecture of its own.
  [[nodiscard]] int arch() const {
    static const std::map<std::string, int> archs{{"TU10", 75},  {"TU11", 75},   {"GA100", 80}, {"GA10", 86},
                                                  {"GA10B", 87}, {"AD10", 89},   {"GH100", 90}, {"GB10", 100},
                                                  {"GB11", 103}, {"GB10B", 110}, {"GB20", 120}, {"GB20B", 121}};
    if (archs.contains(name)) return archs.at(name);
    const std::string family = name.substr(0, 4);
    return only_digits(name.substr(2)) && archs.contains(family) ? archs.at(family) : 0;
  }

  // The replay passes that the counters take together, or 0 if CUPTI refuses one.
  [[nodiscard]] std::size_t passes(const std::vector<std::string>& names) const {
    const auto host = open_host();
    std::vector<const char*> pointers = transformed(names, [](const std::string& each) { return each.c_str(); });
    CACHEPROBE_CUPTI_PARAMETERS(Profiler_Host_ConfigAddMetrics, request);
    request.pHostObject = host.get();
    request.ppMetricNames = pointers.data();
    request.numMetrics = pointers.size();
    if (cupti().cuptiProfilerHostConfigAddMetrics(&request) != CUPTI_SUCCESS) return 0;
    CACHEPROBE_CUPTI_PARAMETERS(Profiler_Host_GetConfigImageSize, size);
    size.pHostObject = host.get();
    CACHEPROBE_CUPTI(cuptiProfilerHostGetConfigImageSize, size);
    std::vector<std::uint8_t> bytes(size.configImageSize);
    CACHEPROBE_CUPTI_PARAMETERS(Profiler_Host_GetConfigImage, image);
    CACHEPROBE_CUPTI_PARAMETERS(Profiler_Host_GetNumOfPasses, query);
    image.pHostObject = host.get();
    image.configImageSize = query.configImageSize = bytes.size();
    image.pConfigImage = query.pConfigImage = bytes.data();
    CACHEPROBE_CUPTI(cuptiProfilerHostGetConfigImage, image);
    CACHEPROBE_CUPTI(cuptiProfilerHostGetNumOfPasses, query);
    return query.numOfPasses;
  }

  std::string missing_counter(const std::string& counter) override {
    mentioned.insert(counter);
    return has(counter) ? "" : "it is not listed";
  }

  std::vector<CounterRows> count(const std::vector<CountRequest>& requests, const Launched& /*launched*/) override {
    return transformed(requests, [&](const CountRequest& request) {
      EXPECT_GT(passes(request.counters), 0U) << joined(request.counters, ", ");
      mentioned.insert(request.counters.begin(), request.counters.end());
      return transformed(request.trials, [&](const Trial& trial) {
        return transformed(request.counters, [&](const std::string& counter) {
          return trial.extent.phases == 0 ? 0 : made_up_count(counter);
        });
      });
    });
  }

  std::string name;
  std::set<std::string> mentioned;  // All that was looked up or counted.

 private:
  [[nodiscard]] Owned<CUpti_Profiler_Host_Object> open_host() const {
    CACHEPROBE_CUPTI_PARAMETERS(Profiler_Host_Initialize, start);
    start.profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER;
    start.pChipName = name.c_str();
    CACHEPROBE_CUPTI(cuptiProfilerHostInitialize, start);
    return {start.pHostObject, [](CUpti_Profiler_Host_Object* host) {
              CACHEPROBE_CUPTI_PARAMETERS(Profiler_Host_Deinitialize, end);
              end.pHostObject = host;
              EXPECT_EQ(cupti().cuptiProfilerHostDeinitialize(&end), CUPTI_SUCCESS);
            }};
  }

  std::set<std::string> listed_;
};

struct UnlaunchedWork : Launchable {
  using Launchable::Launchable;
  void prepare() const override {}
  void launch(Extent /*extent*/, std::uint64_t /*cycles_address*/) const override {}
};

void ignore_stage(std::string_view /*stage*/, std::size_t /*done*/, std::size_t /*total*/) {}

Metrics metrics_on_chip(ListedChip& chip, const LaunchFacts& facts) {
  const UnlaunchedWork work(facts);
  return counted_metrics(chip, work, read_counters(chip, {&work}, ignore_stage).front());
}

void expect_made_up_metrics(const Metrics& metrics, const ListedChip& chip, bool with_system_l2) {
  std::map<std::string, double> wanted{{"load_instructions", 250},
                                       {"store_instructions", 10},
                                       {"l1_sectors", 1000},
                                       {"l1_hit_rate", 0.4},
                                       {"l2_read_sectors", with_system_l2 ? 1000 : 600},
                                       {"l2_hit_rate", with_system_l2 ? 0.2 : 0.25}};
  for (const auto& [name, bytes] : {std::pair("dram_read_bytes", 14400), std::pair("dram_write_bytes", 1280)}) {
    if (chip.has_unit("dram")) {
      wanted[name] = bytes;
    } else {
      EXPECT_TRUE(metrics.absent.contains(name) && !metrics.absent.at(name).empty()) << name;
    }
  }
  for (const auto& [name, value] : wanted) {
    ASSERT_NE(metrics.find(name), nullptr) << name;
    EXPECT_DOUBLE_EQ(metrics.find(name)->value, value) << name;
  }
}

Plan copy_on_chip(const ListedChip& chip, const std::string& memory) {
  const std::string text = "stream = [{ size = 4096, memory = '" + memory + "' }, { size = 4096, op = 'store' }]";
  return make_plan(config_of(text), reference_target(chip.arch()));
}

class EveryChip : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_IF_EMULATED();
    try {
      static_cast<void>(cupti());
    } catch (const Unavailable& error) {
      GTEST_SKIP() << error.what();
    }
  }

  // From Turing on.
  static void for_each_chip(const std::function<void(ListedChip&)>& check) {
    CACHEPROBE_CUPTI_PARAMETERS(Profiler_Host_GetSupportedChips, known);
    CACHEPROBE_CUPTI(cuptiProfilerHostGetSupportedChips, known);
    std::set<int> archs;
    for (const std::string name : std::span(known.ppChipNames, known.numChips)) {
      if (name.starts_with("GV")) continue;
      SCOPED_TRACE(name);
      ListedChip chip(name);
      if (name != "GB20B" || chip.has(counters::l2_sectors)) {
        check(chip);
        archs.insert(chip.arch());
      } else {
        // CUDA 12.9 names the GB10, but has few of its counters.
        EXPECT_THROW(static_cast<void>(metrics_on_chip(chip, {})), Unavailable);
      }
    }
    EXPECT_THAT(archs, testing::IsSupersetOf({75, 80, 86, 87, 89, 90, 100, 110, 120}));
  }
};

TEST_F(EveryChip, GivesEachMetricOrAReasonFromCountersThatItHas) {
  for_each_chip([](ListedChip& chip) {
    expect_made_up_metrics(metrics_on_chip(chip, {}), chip, false);
    // The counters of a rate have to come from one launch.
    for (const auto& group : usual_groups([&](const std::string& name) { return chip.has(name); }))
      EXPECT_EQ(chip.passes(group), 1U) << joined(group, ", ");
    EXPECT_EQ(chip.passes({counters::l2_sectors, counters::l1_sectors, counters::l1_hits}), 1U);

    const UnlaunchedWork work(LaunchFacts{});
    EXPECT_FALSE(makes_prefetches(chip, work));
    const Metrics others = metrics_on_chip(chip, {.others = OtherAccesses::all()});
    for (const std::string& name : OtherAccesses::all().counter_names()) {
      const bool may_lack = name.find("_tma_") != std::string::npos && chip.arch() < 90;
      EXPECT_TRUE(chip.has(name) || may_lack) << name;
    }
    EXPECT_EQ(others.values.contains("bulk_read_bytes"), chip.has(counters::bulk_reads));
    EXPECT_TRUE(others.values.contains("atomic_sectors") && others.values.contains("texture_sectors"));
    EXPECT_EQ(no_class_counters(chip).empty(), chip.arch() != 75);
    if (chip.arch() != 75) {
      EXPECT_EQ(count_by_class(chip, {{&work, 0}}, ignore_stage).size(), 1U);
    }
    CACHEPROBE_CUPTI_PARAMETERS(SassMetrics_GetProperties, metric);
    metric.pChipName = chip.name.c_str();
    metric.pMetricName = sass_sectors_metric;
    EXPECT_EQ(cupti().cuptiSassMetricsGetProperties(&metric), CUPTI_SUCCESS);
  });
}

TEST_F(EveryChip, HasTheUnitsThatWeExpectOfItsArchitecture) {
  for_each_chip([](const ListedChip& chip) {
    if (chip.arch() == 0) return;
    EXPECT_EQ(has_split_l2(chip.arch()), chip.has(counters::l2_far_hits));
    EXPECT_EQ(reference_target(chip.arch()).l2_partitions, has_split_l2(chip.arch()) ? 2U : 1U);
    EXPECT_EQ(is_integrated(chip.arch()), !chip.has_unit("dram"));
    EXPECT_EQ(has_system_l2(chip.arch()), chip.has_unit("syslts"));
    EXPECT_EQ(has_request_coalescer(chip.arch()), chip.has_unit("lrc"));
  });
}

TEST_F(EveryChip, CountsItsReadsOfPinnedMemory) {
  for_each_chip([](ListedChip& chip) {
    if (chip.arch() == 0) return;
    const Point point = copy_on_chip(chip, "pinned").points.at(0).point;
    const Metrics metrics = metrics_on_chip(chip, facts_of(point, generate_kernel(point), {}));
    expect_made_up_metrics(metrics, chip, chip.has_unit("syslts"));
    EXPECT_EQ(chip.mentioned.contains(counters::of_system_l2(counters::l2_sectors)), chip.has_unit("syslts"));
  });
}

TEST_F(EveryChip, HasTheCountersThatExportNamesAndImportNeeds) {
  for_each_chip([](const ListedChip& chip) {
    // CUDA 12.8 had other names for the DRAM counters of sm_120, as the exported file says.
    if (chip.arch() == 0 || (chip.arch() == 120 && chip.has(counters::dram_reads))) return;
    for (const std::string memory : {"device", "pinned"}) {
      std::vector<SampleFigure> figures;
      for (const std::string& line : split(export_point(copy_on_chip(chip, memory), {}, "p.cu"), '\n')) {
        if (!line.starts_with("//   m=")) continue;
        const std::string name = line.substr(line.find_last_of("=,") + 1);
        EXPECT_TRUE(chip.has(name)) << name;
        figures.push_back({name, formatted("{}", made_up_count(name)), name.starts_with("dram__bytes") ? "byte" : ""});
      }
      const std::string capability = formatted("{}.{}", chip.arch() / 10, chip.arch() % 10);
      expect_made_up_metrics(imported_point(ncu_csv(capability, figures)).metrics, chip,
                             memory == "pinned" && chip.has_unit("syslts"));
    }
  });
}

TEST(ImportOfBlackwell, GivesNoL2RateWithoutTheHitsOfTheSystemSlices) {
  const std::string text = ncu_csv("12.0", {{counters::l2_sectors, "600"},
                                            {counters::l2_near_hits, "150"},
                                            {counters::of_system_l2(counters::l2_sectors), "400"}});
  EXPECT_THAT(imported_point(text).metrics.absent.at("l2_hit_rate"), HasSubstr("needs syslts__"));
}

TEST(CuptiParameters, HaveTheSizesOfCuda13Point0WhateverTheHeaders) {
#define CACHEPROBE_BOTH_SIZES(Type, last_field) \
  {#Type, {size_for_cupti(CUpti_##Type##_Params{}), CUpti_##Type##_Params_STRUCT_SIZE}},
  const std::map<std::string, std::pair<std::size_t, std::size_t>> sizes{
      CACHEPROBE_CUPTI_STRUCTURES(CACHEPROBE_BOTH_SIZES)};  // NOLINT(bugprone-sizeof-expression)
  constexpr bool may_have_grown = CUPTI_API_VERSION >= 130100;
  for (const auto& [type, size] : sizes) {
    const auto [ours, of_headers] = size;
    EXPECT_TRUE(may_have_grown ? ours <= of_headers : ours == of_headers) << type;
  }
}

TEST(CuptiRefusals, HaveARemedyEach) {
  EXPECT_THAT(counters_remedy(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, false), HasSubstr("root"));
  EXPECT_THAT(counters_remedy(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, true), HasSubstr("Control Panel"));
  EXPECT_THAT(counters_remedy(CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED, false), HasSubstr("WSL"));
  EXPECT_THAT(counters_remedy(CUPTI_ERROR_HARDWARE_BUSY, true), HasSubstr("another profiler"));
  EXPECT_THAT(counters_remedy(CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED, false), HasSubstr("MIG"));
  EXPECT_THAT(counters_remedy(CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES, false), HasSubstr("hypervisor"));
  EXPECT_THAT(counters_remedy(CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED, false), HasSubstr("devtools"));
}

}  // namespace
}  // namespace cacheprobe::test
