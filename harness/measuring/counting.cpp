#include "measuring/counting.h"

#include <numeric>
#include <set>
#include <tuple>

#include "core/support/text.h"

namespace cacheprobe::measuring {
namespace {

// The phases from `begin` up to `end`. Their count is that of a launch that stops at `end`, less that of a baseline
// that stops at `begin`.
struct Span {
  const Launchable* work;
  std::size_t begin;
  std::size_t end;
};

using Chosen = std::vector<std::size_t>;  // Indices of spans.

struct Repeats {
  std::size_t whole;
  std::size_t baseline;
};

// Gathers requests for many spans, reads them in one batch, and sorts the rows into each span's readings.
class Collector {
 public:
  Collector(CounterSource& source, const std::vector<Span>& spans, const Progress& progress)
      : source_(source), spans_(spans), progress_(progress), readings_(spans.size()) {}

  template <class Predicate>
  [[nodiscard]] Chosen those(const Predicate& wanted) const {
    Chosen chosen;
    for (std::size_t i = 0; i < spans_.size(); ++i) {
      if (wanted(spans_[i].work->facts(), readings_[i])) chosen.push_back(i);
    }
    return chosen;
  }

  // Asks for samples of `names`, which collect() adds to one group of each chosen span's readings.
  void ask(Group Readings::*group, const std::vector<std::string>& names, const Chosen& chosen, Repeats repeats) {
    if (chosen.empty() || names.empty()) return;
    std::vector<Trial>& trials = requests_.emplace_back(CountRequest{{}, names}).trials;
    Order& order = orders_.emplace_back(Order{group, repeats, {}});
    std::map<TrialKey, std::size_t> known;
    const auto first_row_of = [&](const Launchable& work, std::size_t phases) {
      const auto [first, is_new] = known.emplace(trial_key(work, phases), trials.size());
      // A launch that stops after one phase is also the baseline of the next.
      const bool is_baseline = phases < work.facts().phases.size();
      const std::size_t count = std::max(phases > 0 ? repeats.whole : 0, is_baseline ? repeats.baseline : 0);
      if (is_new) trials.insert(trials.end(), count, {&work, {.phases = phases}});
      return first->second;
    };
    for (const std::size_t index : chosen) {
      const Span& span = spans_[index];
      const std::size_t whole = first_row_of(*span.work, span.end);
      order.places.push_back({index, whole, first_row_of(*span.work, span.begin)});
    }
  }

  void collect() {
    if (requests_.empty()) return;
    std::size_t done = 0;
    std::size_t total = 0;
    for (const CountRequest& request : requests_) total += request.trials.size();
    // Counters that take several passes have their trials launched again.
    const std::vector<CounterRows> counts =
        source_.count(requests_, [&](const Trial&) { progress_("reading counters", std::min(++done, total), total); });
    for (std::size_t i = 0; i < orders_.size(); ++i) store_rows(orders_[i], requests_[i].counters, counts[i]);
    requests_.clear();
    orders_.clear();
  }

  [[nodiscard]] std::vector<Readings> take() { return std::move(readings_); }

 private:
  // Where the rows of a request go.
  struct Order {
    struct Place {
      std::size_t span;
      std::size_t first_whole;
      std::size_t first_baseline;
    };

    Group Readings::*group;
    Repeats repeats;
    std::vector<Place> places;
  };

  void store_rows(const Order& order, const std::vector<std::string>& names, const CounterRows& rows) {
    for (const auto& [span, whole, baseline] : order.places) {
      for (std::size_t column = 0; column < names.size(); ++column) {
        Series& series = (readings_[span].*order.group)[names[column]];
        for (std::size_t r = 0; r < order.repeats.whole; ++r) series.whole.push_back(rows[whole + r][column]);
        for (std::size_t r = 0; r < order.repeats.baseline; ++r) series.baseline.push_back(rows[baseline + r][column]);
      }
    }
  }

  // Trials with equal keys are made once. Without a warm-up a baseline makes no access, so launches that differ only in
  // their addresses share it.
  using TrialKey = std::tuple<std::string, std::uint64_t, std::uint64_t, CacheState, const Launchable*, std::size_t>;

  static TrialKey trial_key(const Launchable& work, std::size_t phases) {
    const LaunchFacts& facts = work.facts();
    const bool own = phases > 0 || facts.warms_up || facts.cache == CacheState::warm || facts.changes_context;
    return {facts.kernel, facts.blocks, facts.threads, facts.cache, own ? &work : nullptr, phases};
  }

  CounterSource& source_;
  const std::vector<Span>& spans_;
  const Progress& progress_;
  std::vector<Readings> readings_;
  std::vector<CountRequest> requests_;
  std::vector<Order> orders_;
};

// The usual groups come first, since each of the others restarts the profiler.
std::vector<Readings> read_spans(CounterSource& source, const std::vector<Span>& spans, const Progress& progress) {
  using namespace counters;
  const auto exists = [&](const std::string& name) { return source.missing_counter(name).empty(); };
  Collector collector(source, spans, progress);
  const Chosen all = collector.those([](const LaunchFacts&, const Readings&) { return true; });
  collector.ask(&Readings::hits, hit_counters(exists), all, {3, 5});
  collector.ask(&Readings::totals, {l2_sectors, load_requests}, all, {1, 1});
  collector.ask(&Readings::stores, {store_requests},
                collector.those([](const LaunchFacts& facts, const Readings&) { return facts.stores; }), {1, 1});
  collector.collect();

  const Chosen unsteady =
      collector.those([](const LaunchFacts&, const Readings& r) { return l1_hits_vary(r) || l2_hits_vary(r); });
  collector.ask(&Readings::hits, hit_counters(exists), unsteady, {8, 6});
  collector.ask(&Readings::totals, {l2_sectors, load_requests}, unsteady, {6, 2});
  collector.collect();

  collector.ask(&Readings::flow, {l2_sectors, l1_sectors, l1_hits},
                collector.those([](const LaunchFacts&, const Readings& r) { return l1_hits_vary(r); }), {5, 3});

  // Further counters are given with their background, so they need a baseline only to subtract earlier passes.
  const auto kind_of = [](const LaunchFacts& facts) {
    return std::pair(facts.further_counters, facts.warms_up || facts.phases.size() > 1);
  };
  std::set<std::pair<std::vector<std::string>, bool>> kinds;
  for (const Span& span : spans) kinds.insert(kind_of(span.work->facts()));
  for (const auto& kind : kinds) {
    auto [names, needs_baseline] = kind;
    std::erase_if(names, [&](const std::string& name) { return !exists(name); });
    const Chosen chosen = collector.those([&](const LaunchFacts& f, const Readings&) { return kind_of(f) == kind; });
    collector.ask(&Readings::further, names, chosen, {3, needs_baseline ? 3U : 0U});
  }
  collector.collect();
  return collector.take();
}

}  // namespace

std::vector<std::string> hit_counters(const std::function<bool(const std::string&)>& exists) {
  using namespace counters;
  std::vector<std::string> names{l1_sectors, l1_hits, l2_near_hits};
  // A chip with one L2 partition has no far hits, and Jetson has no DRAM counters.
  if (exists(l2_far_hits)) names.emplace_back(l2_far_hits);
  if (exists(dram_reads)) {
    names.insert(names.end(), {dram_reads, dram_writes});
  } else if (exists(dram_op_reads)) {
    names.insert(names.end(), {dram_op_reads, dram_op_writes});
  }
  return names;
}

std::vector<std::vector<std::string>> usual_groups(const std::function<bool(const std::string&)>& exists) {
  return {hit_counters(exists), {counters::l2_sectors, counters::load_requests}, {counters::store_requests}};
}

std::vector<std::vector<Readings>> read_counters(CounterSource& source, const std::vector<const Launchable*>& launches,
                                                 const Progress& progress) {
  std::vector<Span> spans;
  for (const Launchable* work : launches) {
    const std::size_t phases = work->facts().phases.size();
    spans.push_back({work, 0, phases});
    for (std::size_t i = 0; phases > 1 && i < phases; ++i) spans.push_back({work, i, i + 1});
  }
  std::vector<Readings> of_spans = read_spans(source, spans, progress);
  std::vector<std::vector<Readings>> of_launches;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    if (i == 0 || spans[i].work != spans[i - 1].work) of_launches.emplace_back();
    of_launches.back().push_back(std::move(of_spans[i]));
  }
  return of_launches;
}

// No counter counts prefetches, but they are the SMs' sectors that are of no other kind. The kinds come from different
// launches, so to be sure of a surplus, the smallest total is compared with the largest sum of the kinds.
bool makes_prefetches(CounterSource& source, const Launchable& work) {
  constexpr std::size_t repeats = 3;
  constexpr double least_share = 0.01;  // Of the reads.
  std::vector<std::string> names{"lts__t_sectors_srcunit_tex.sum", counters::l2_sectors};
  if (!source.missing_counter(names.front()).empty()) return true;
  for (const char* kind : {"write", "atom", "red", "membar"}) {
    const std::string name = formatted("lts__t_sectors_srcunit_tex_op_{}.sum", kind);
    if (source.missing_counter(name).empty()) names.push_back(name);
  }
  const CounterRows rows = source.count({{std::vector(repeats, Trial{&work}), names}}, [](const Trial&) {}).front();
  double least_total = rows.front().front();
  double most_classed = 0;
  for (const std::vector<double>& row : rows) {
    least_total = std::min(least_total, row.front());
    most_classed = std::max(most_classed, std::accumulate(row.begin() + 1, row.end(), 0.0));
  }
  return least_total - most_classed > least_share * rows.front()[1];
}

}  // namespace cacheprobe::measuring
