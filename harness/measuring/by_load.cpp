#include "measuring/by_load.h"

#include <algorithm>
#include <cmath>

#include "core/support/names.h"
#include "core/support/sizes.h"
#include "core/support/statistics.h"

namespace cacheprobe::measuring {
namespace {

constexpr std::array load_metrics{"l1_sectors", "l1_hit_rate", "l2_read_sectors", "l2_hit_rate", "l2_miss_bytes"};

constexpr double noise_share = 0.005;

// A count, and how far off it can be.
struct Count {
  double value = 0;
  double error = 0;
};

Count over_samples(const ClassSamples& samples, const auto& count_of) {
  const std::vector<double> counts = transformed(samples, count_of);
  return {median(counts), (quantile(counts, 1) - quantile(counts, 0)) / 2};
}

// The kernel's own code crosses between the partitions too, where it counts as far hits and so hides some fetches.
Count all_fetches(const ClassSamples& samples, const auto& count_of) {
  constexpr double code_sectors = 1024;
  const Count count = over_samples(samples, count_of);
  return {count.value, count.error + code_sectors};
}

// By how much `a` exceeds `b`, or falls short of it. It is 0 if their own launches differ by as much.
double disagreement(const Count& a, const Count& b) {
  return std::abs(a.value - b.value) > a.error + b.error ? a.value - b.value : 0;
}

// One load's part of a count of the kernel, such as its misses in L1.
struct Part {
  std::optional<Count> own = Count();
  double disturbance = 0;  // How far the whole count moved in the variant that gave the part.
};

// A variant runs at another speed than the kernel, or with other hints on other loads, and that can change what hits.
// So the parts are held to the kernel's own count. What they differ by is taken off those whose variants moved the
// whole, and stays as their uncertainty. Two errors can also cancel, by no more than the lesser way that the whole
// moved.
void hold_to_whole(const std::vector<Part*>& parts, const Count& whole, bool are_all) {
  Count sum;
  double rises = 0;
  double falls = 0;
  for (const Part* part : parts) {
    are_all = are_all && part->own;
    if (!part->own) continue;
    sum = {sum.value + part->own->value, sum.error + part->own->error};
    (part->disturbance > 0 ? rises : falls) += std::abs(part->disturbance);
  }
  const double excess = sum.value - whole.value;
  const double explained = std::min(std::abs(excess), excess > 0 ? rises : falls);
  const double unexplained = disagreement(sum, whole) != 0 ? std::abs(excess) - explained : 0;
  for (Part* part : parts) {
    if (!part->own) continue;
    Count& own = *part->own;
    const double moved = std::abs(part->disturbance);
    if (!are_all) {
      own.error += moved;
      continue;
    }
    const double blamed = part->disturbance * excess > 0 ? explained * moved / (excess > 0 ? rises : falls) : 0;
    const double by_size = unexplained * (sum.value > 0 ? own.value / sum.value : 1);
    own.value = std::max(0.0, own.value - std::copysign(blamed + by_size, excess));
    if (blamed + by_size > 0) own.error = parts.size() == 1 ? whole.error : own.error + blamed + by_size;
    own.error += std::min({moved, rises, falls});
  }
}

Metric counted(const Count& count, double scale = 1) {
  return {.value = scale * std::round(count.value),
          .source = Source::counter,
          .uncertainty = scale * std::round(count.error)};
}

// The share of `all` that is not `missed`.
Metric hit_rate(const Count& missed, const Count& all) {
  const double share = std::min(1.0, missed.value / all.value);
  const double error = std::max(missed.error, share * all.error) / all.value;
  return {.value = 1 - share, .source = Source::counter, .uncertainty = std::min(error, std::max(share, 1 - share))};
}

// Each count is at most the one before it.
Metrics load_metrics_of(const Count& sectors, const std::optional<Count>& l1_misses,
                        const std::optional<Count>& l2_misses, const std::string& otherwise) {
  Metrics metrics = uncounted_load(sectors.value, sectors.value == 0 ? "it made no request" : otherwise);
  metrics.values["l1_sectors"] = counted(sectors);
  if (sectors.value == 0 || !l1_misses) return metrics;
  Metrics found;
  found.values["l1_hit_rate"] = hit_rate(*l1_misses, sectors);
  found.values["l2_read_sectors"] = counted(*l1_misses);
  if (l2_misses) found.values["l2_miss_bytes"] = counted(*l2_misses, sector_bytes);
  if (l2_misses && l1_misses->value > 0) found.values["l2_hit_rate"] = hit_rate(*l2_misses, *l1_misses);
  if (l1_misses->value == 0) metrics.absent["l2_hit_rate"] = "no load reached L2";
  metrics.merge(found);
  return metrics;
}

// Of reads that L1 does not count, or of a sum that has some.
Metrics l2_metrics_of(const Count& reads, const std::optional<Count>& misses, const std::string& otherwise) {
  Metrics metrics = uncounted_load({}, reads.value == 0 ? "it made no request" : otherwise);
  metrics.absent["l1_sectors"] = metrics.absent["l1_hit_rate"] = "a bulk copy passes L1 by";
  Metrics found;
  found.values["l2_read_sectors"] = counted(reads);
  if (misses) found.values["l2_miss_bytes"] = counted(*misses, sector_bytes);
  if (misses && reads.value > 0) found.values["l2_hit_rate"] = hit_rate(*misses, reads);
  metrics.merge(found);
  return metrics;
}

struct LoadCounts {
  Part l1_misses = {};
  Part fetched = {};               // From DRAM.
  Count misses_for_a_fetch = {1};  // A miss of one sector may fetch several.
  double l2_sectors = 0;           // In the class that it was counted in.

  [[nodiscard]] std::optional<Count> l2_misses(double asked) const {
    if (!fetched.own) return std::nullopt;
    // The reads that L2::256B adds are among the sectors, and they hit and miss as the load's own do.
    const double share = misses_for_a_fetch.value * (l2_sectors > asked * (1 + noise_share) ? asked / l2_sectors : 1);
    return Count{share * fetched.own->value,
                 std::max(share * fetched.own->error, misses_for_a_fetch.error * fetched.own->value)};
  }
};

// The last two are of the load's own variants, and are empty for one that could not be made.
LoadCounts load_counts(L2Class which, const ClassSamples& kernel, const ClassSamples& for_l1,
                       const ClassSamples& for_l2) {
  LoadCounts counts{.l1_misses = {.own = {}}, .fetched = {.own = {}}};
  if (!for_l1.empty()) {
    counts.l1_misses = {
        over_samples(for_l1, [](const ClassSample& s) { return s.of(L2Class::tagged).sectors; }),
        disagreement(over_samples(for_l1, &ClassSample::l1_misses), over_samples(kernel, &ClassSample::l1_misses))};
  }
  if (for_l2.empty()) return counts;
  counts.fetched = {
      over_samples(for_l2, [&](const ClassSample& s) { return s.of(which).fetched(); }),
      disagreement(over_samples(for_l2, &ClassSample::fetched), all_fetches(kernel, &ClassSample::fetched))};
  counts.misses_for_a_fetch = over_samples(for_l2, [&](const ClassSample& s) {
    return s.of(which).fetched() > 0 ? s.of(which).misses() / s.of(which).fetched() : 1;
  });
  counts.l2_sectors = over_samples(for_l2, [&](const ClassSample& s) { return s.of(which).sectors; }).value;
  return counts;
}

// The kernel itself gives the fetches of each class, under all its own hints. A load of mixed classes joins them all.
void hold_fetches_to_classes(const std::vector<CountedLoad>& loads, std::vector<LoadCounts>& counts,
                             const ClassSamples& kernel) {
  const bool is_mixed = std::ranges::any_of(loads, &CountedLoad::has_mixed_classes);
  for (const L2Class which : {L2Class::normal, L2Class::first, L2Class::last, L2Class::tagged, L2Class::untagged}) {
    std::vector<Part*> members;
    bool are_all = true;
    for (std::size_t i = 0; i < loads.size(); ++i) {
      const L2Class own = own_class(loads[i]);
      if ((is_mixed && own != L2Class::tagged ? L2Class::untagged : own) != which) continue;
      if (loads[i].is_counted()) members.push_back(&counts[i].fetched);
      are_all = are_all && (!loads[i].passes_l1_by || loads[i].takes_tag);
    }
    hold_to_whole(members, all_fetches(kernel, [&](const ClassSample& s) { return s.of(which).fetched(); }), are_all);
  }
}

std::optional<Count> at_most(std::optional<Count> count, double most) {
  if (!count || count->value <= most) return count;
  return Count{most, std::max(count->error, count->value - most)};
}

constexpr const char* no_variant_reason =
    "no variant of the kernel could be made in which L2 tells it from the other reads";

// The kernel's reads at L2 that neither its loads nor its tagged bulk copies explain. Nothing else shows that a tag has
// missed some, as a copy's sectors are not known beforehand. It is 0 where other reads could not be counted.
double reads_that_no_tag_found(const std::vector<CountedLoad>& loads, const std::vector<LoadCounts>& counts,
                               const ClassSamples& kernel) {
  Count found = over_samples(kernel, &ClassSample::l1_misses);
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (!loads[i].passes_l1_by) continue;
    const std::optional<Count>& own = counts[i].l1_misses.own;
    if (!loads[i].takes_tag || !own) return 0;
    found = {found.value + own->value, found.error + own->error};
  }
  const Count at_l2 = over_samples(
      kernel, [](const ClassSample& s) { return s.of(L2Class::tagged).sectors + s.of(L2Class::untagged).sectors; });
  return std::max(0.0, disagreement(at_l2, found));
}

Metrics bulk_copy_metrics(const LoadCounts& counts, double unfound) {
  if (!counts.l1_misses.own) return uncounted_load({}, no_variant_reason);
  const Count reads{counts.l1_misses.own->value, counts.l1_misses.own->error + unfound};
  if (unfound > reads.value) return uncounted_load({}, "L2 has more reads that no tag found than it has of this copy");
  return l2_metrics_of(reads, at_most(counts.l2_misses(reads.value), reads.value), no_variant_reason);
}

}  // namespace

std::vector<Metrics> by_load(const std::vector<CountedLoad>& loads, const std::vector<ClassSamples>& samples) {
  const std::vector<Tagging> taggings = taggings_for(loads);
  const ClassSamples& kernel = samples.front();
  std::vector<LoadCounts> counts(loads.size());
  Count sectors;
  for (std::size_t i = 0; i < loads.size(); ++i) {
    sectors.value += loads[i].l1_sectors;
    if (!loads[i].is_counted()) continue;
    counts[i] =
        load_counts(counted_class(loads[i]), kernel, samples.at(place_of_tagging(tagging_for_l1(i, loads), taggings)),
                    samples.at(place_of_tagging(tagging_for_l2(i, loads), taggings)));
  }
  std::vector<Part*> l1_misses;
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (loads[i].l1_sectors > 0) l1_misses.push_back(&counts[i].l1_misses);
  }
  hold_to_whole(l1_misses, over_samples(kernel, &ClassSample::l1_misses), true);
  hold_fetches_to_classes(loads, counts, kernel);

  // L1 and the instructions can count a cp.async differently, and nothing tells which load that is.
  const double unlisted = std::abs(disagreement(sectors, over_samples(kernel, &ClassSample::l1_sectors)));
  std::vector<Metrics> results;
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (loads[i].takes_tag) {
      results.push_back(bulk_copy_metrics(counts[i], reads_that_no_tag_found(loads, counts, kernel)));
      continue;
    }
    const Count own_sectors{loads[i].l1_sectors, std::min(loads[i].l1_sectors, unlisted)};
    const std::optional<Count> in_l1 = at_most(counts[i].l1_misses.own, own_sectors.value);
    const std::optional<Count> in_l2 = in_l1 ? at_most(counts[i].l2_misses(in_l1->value), in_l1->value) : std::nullopt;
    results.push_back(load_metrics_of(own_sectors, in_l1, in_l2, no_variant_reason));
  }
  return results;
}

Metrics uncounted_load(std::optional<double> l1_sectors, const std::string& reason) {
  Metrics metrics;
  for (const char* name : load_metrics) metrics.absent[name] = reason;
  if (l1_sectors) metrics.merge({{{"l1_sectors", counted({*l1_sectors, 0})}}, {}});
  return metrics;
}

void refine_l2_hit_rate(Metrics& whole, const std::string& prefix, const Metrics& sum) {
  const auto rate = whole.values.find(prefix + "l2_hit_rate");
  const Metric* sectors = whole.find(prefix + "l2_read_sectors");
  const Metric* missed = sum.find("l2_miss_bytes");
  const Metric* asked = sum.find("l2_read_sectors");
  if (rate == whole.values.end() || sectors == nullptr || missed == nullptr) return;
  // More sectors than the loads ask for are an untagged bulk copy's, a texture's or those that L2::256B adds.
  if (sectors->value > (1 + noise_share) * asked->value + asked->uncertainty) return;
  const Metric refined = hit_rate({missed->value / sector_bytes, missed->uncertainty / sector_bytes},
                                  {sectors->value, sectors->uncertainty});
  const double gap = std::abs(refined.value - rate->second.value);
  if (gap > refined.uncertainty + noise_share / 2) rate->second = refined;
}

Metrics sum_of_loads(const std::vector<const Metrics*>& loads) {
  if (loads.size() == 1) return *loads.front();
  std::string reason;
  const auto total = [&](const char* name, double scale) -> std::optional<Count> {
    Count sum;
    for (const Metrics* load : loads) {
      const Metric* sectors = load->find("l1_sectors");
      if (sectors != nullptr && sectors->value == 0) continue;
      const Metric* metric = load->find(name);
      if (metric == nullptr) {
        reason = load->absent.at(name);
        return std::nullopt;
      }
      sum = {sum.value + metric->value / scale, sum.error + metric->uncertainty / scale};
    }
    return sum;
  };
  const std::optional<Count> l2_misses = total("l2_miss_bytes", sector_bytes);
  const std::optional<Count> l1_misses = total("l2_read_sectors", 1);
  const std::string why_no_l2 = reason;
  const std::optional<Count> sectors = total("l1_sectors", 1);
  if (!sectors && l1_misses) return l2_metrics_of(*l1_misses, l2_misses, why_no_l2);
  return sectors ? load_metrics_of(*sectors, l1_misses, l2_misses, reason) : uncounted_load({}, reason);
}

}  // namespace cacheprobe::measuring
