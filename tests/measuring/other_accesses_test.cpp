// The counts of bulk copies, atomics and textures, from made-up counters.
#include "core/result/other_accesses.h"

#include "helpers.h"
#include "measuring/counting.h"
#include "measuring/measure.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

// It counts the same in each phase of a launch, and has no counters of DRAM or of a far partition.
class TabledCounters : public CounterSource {
 public:
  using Table = std::map<std::string, std::vector<double>>;  // Launches take a counter's values in turn.

  explicit TabledCounters(Table table) : table_(std::move(table)) {}

  std::string missing_counter(const std::string& counter) override {
    const bool lacks = counter.starts_with("dram") || counter == counters::l2_far_hits ||
                       (lacks_tma && counter.find("_tma_") != std::string::npos);
    return lacks ? "it is not listed" : "";
  }

  std::vector<CounterRows> count(const std::vector<CountRequest>& requests, const Launched& /*launched*/) override {
    return transformed(requests, [&](const CountRequest& request) {
      asked.insert(request.counters.begin(), request.counters.end());
      std::size_t launch = 0;
      return transformed(request.trials, [&](const Trial& trial) {
        const auto phases = static_cast<double>(std::min(trial.extent.phases, trial.work->facts().phases.size()));
        ++launch;
        return transformed(request.counters, [&](const std::string& counter) {
          const std::vector<double>* values = find_mapped(table_, counter);
          return values == nullptr ? 0 : phases * values->at(launch % values->size());
        });
      });
    });
  }

  Metrics metrics_of(LaunchFacts facts) {
    for (PhaseFacts& phase : facts.phases) phase.prefetches = false;
    const Idle work(facts);
    return counted_metrics(*this, work, read_counters(*this, {&work}, [](auto...) {}).front());
  }

  std::set<std::string> asked;
  bool lacks_tma = false;

 private:
  struct Idle : Launchable {
    using Launchable::Launchable;
    void prepare() const override {}
    void launch(Extent /*extent*/, std::uint64_t /*cycles_address*/) const override {}
  };

  Table table_;
};

TEST(OtherAccesses, CostAKernelWithoutThemNoCounter) {
  TabledCounters gpu({});
  const Metrics metrics = gpu.metrics_of({});
  for (const std::string& counter : OtherAccesses::all().counter_names()) EXPECT_FALSE(gpu.asked.contains(counter));
  EXPECT_EQ(metrics.absent.at("bulk_read_bytes"), "the kernel has no bulk copy");
  EXPECT_EQ(metrics.absent.at("atomic_sectors"), "the kernel has no atomic");
  EXPECT_EQ(metrics.absent.at("texture_hit_rate"), "the kernel has no texture read");
}

TEST(OtherAccesses, GiveBulkCopiesTheirBytesAndL2sRate) {
  TabledCounters gpu({{counters::bulk_reads, {1000}},
                      {counters::bulk_writes, {30}},
                      {counters::bulk_reductions, {2}},
                      {counters::l2_sectors, {1000}},
                      {counters::l2_near_hits, {750}}});
  const Metrics metrics = gpu.metrics_of({.others = {.bulk_copies = true}});
  EXPECT_EQ(metrics.values.at("bulk_read_bytes").value, 32000);
  EXPECT_EQ(metrics.values.at("bulk_write_bytes").value, 1024);
  EXPECT_EQ(metrics.values.at("l2_hit_rate").value, 0.75);
  EXPECT_THAT(metrics.absent.at("l1_hit_rate"), HasSubstr("bulk copies"));
  EXPECT_FALSE(gpu.asked.contains(counters::red_requests));

  gpu.lacks_tma = true;
  EXPECT_THAT(gpu.metrics_of({.others = OtherAccesses::all()}).absent.at("bulk_read_bytes"),
              HasSubstr("this chip has no"));
}

TEST(OtherAccesses, KeepAFewUnsteadyLoadsFromScalingTheSectorsOfBulkCopies) {
  TabledCounters gpu({{counters::bulk_reads, {1e6}},
                      {counters::l1_sectors, {1000}},
                      {counters::l1_hits, {900, 800, 950}},
                      {counters::l2_sectors, {1e6 + 100, 1e6 + 200, 1e6 + 50}},
                      {counters::l2_near_hits, {5e5}}});
  const Metric rate = gpu.metrics_of({.others = {.bulk_copies = true}}).values.at("l2_hit_rate");
  EXPECT_NEAR(rate.value, 0.5, 0.001);
  EXPECT_LT(rate.uncertainty, 0.001);
}

TEST(OtherAccesses, GiveTexturesAHitRateOfTheirOwn) {
  TabledCounters gpu({{counters::texture_sectors, {800}}, {counters::texture_hits, {600}}});
  const Metrics metrics = gpu.metrics_of({.others = {.textures = true}});
  EXPECT_EQ(metrics.values.at("texture_sectors").value, 800);
  EXPECT_EQ(metrics.values.at("texture_hit_rate").value, 0.75);
  EXPECT_THAT(metrics.absent.at("l1_hit_rate"), HasSubstr("texture_hit_rate"));
}

TEST(OtherAccesses, CountAtomicsByPhaseUnlessTheKernelsOwnAreAmongThem) {
  TabledCounters gpu({{counters::atom_requests, {10}},
                      {counters::atom_sectors, {40}},
                      {counters::red_requests, {5}},
                      {counters::red_sectors, {20}}});
  LaunchFacts facts{.phases = {{.name = "phase1"}, {.name = "phase2"}}, .blocks = 1, .others = {.atoms = true}};
  EXPECT_EQ(gpu.metrics_of(facts).values.at("atomic_instructions").value, 30);
  EXPECT_EQ(gpu.metrics_of(facts).values.at("phase2.atomic_sectors").value, 60);

  facts.blocks = 2;
  EXPECT_THAT(gpu.metrics_of(facts).absent.at("phase2.atomic_sectors"), HasSubstr("between phases"));
  facts.others = {.reds = true};
  EXPECT_EQ(gpu.metrics_of(facts).values.at("phase2.atomic_sectors").value, 20);
  EXPECT_THAT(gpu.metrics_of({.phases = {{.table_sectors = 8}}, .others = {.atoms = true}}).absent.at("atomic_sectors"),
              HasSubstr("index table"));
}

}  // namespace
}  // namespace cacheprobe::test
