#include "results/report/by_access.h"

#include <cmath>

#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

struct MissedBytes {
  std::string owner;
  double value = 0;
  double uncertainty = 0;
};

std::string owner_text(const AccessResult& access) {
  const std::string label = access.argument.label();
  return formatted("`{}`", label.empty() ? "(no argument)" : label);
}

// Rounding must not turn "nearly all" into "all".
std::string share_text(double value, double low, double high) {
  if (high - low > 0.02)
    return formatted("{:.0f} to {:.0f}%", std::floor(100 * std::max(low, 0.0)), std::ceil(100 * std::min(high, 1.0)));
  return value >= 0.995 && value < 1 ? "over 99%" : formatted("{:.0f}%", 100 * value);
}

// A load of which nothing reaches L2 has no L2 figures, and no misses there either.
const Metric* counted_misses(const AccessResult& access) {
  if (const Metric* misses = access.metrics.find("l2_miss_bytes")) return misses;
  const Metric* reads = access.metrics.find("l2_read_sectors");
  return reads != nullptr && reads->value == 0 && reads->uncertainty == 0 ? reads : nullptr;
}

// The largest first.
std::vector<MissedBytes> misses_by_argument(const std::vector<AccessResult>& loads) {
  std::vector<MissedBytes> parts;
  for (const AccessResult& load : loads) {
    const Metric* misses = counted_misses(load);
    if (misses == nullptr) continue;
    auto part = std::ranges::find(parts, owner_text(load), &MissedBytes::owner);
    if (part == parts.end()) part = parts.insert(part, {.owner = owner_text(load)});
    part->value += std::max(misses->value, 0.0);
    part->uncertainty += misses->uncertainty;
  }
  std::ranges::stable_sort(parts, std::greater(), &MissedBytes::value);
  return parts;
}

// A share is least where its own count is at its lowest and all the others are at their highest.
std::string share_of(const MissedBytes& part, const MissedBytes& all) {
  const double rest = all.value - part.value;
  const double rest_uncertainty = all.uncertainty - part.uncertainty;
  const double least = std::max(part.value - part.uncertainty, 0.0);
  const double most = part.value + part.uncertainty;
  return share_text(part.value / all.value, least / (least + rest + rest_uncertainty),
                    most / (most + std::max(rest - rest_uncertainty, 0.0)));
}

// "`in` has 76% and `ids` 19%". It stops at three arguments, or once they hold nine tenths.
std::string shares_text(const std::vector<MissedBytes>& parts, const MissedBytes& all) {
  const MissedBytes& first = parts.front();
  if (first.value == all.value && first.uncertainty == all.uncertainty) return first.owner + " has all";
  std::vector<std::string> shares;
  double covered = 0;
  for (const MissedBytes& part : parts) {
    if (shares.size() == 3 || covered >= 0.9 * all.value) break;
    shares.push_back(formatted("{} {}{}", part.owner, shares.empty() ? "has " : "", share_of(part, all)));
    covered += part.value;
  }
  const std::string last = shares.back();
  shares.pop_back();
  return shares.empty() ? last : joined(shares, ", ") + " and " + last;
}

// `part` says what each of them is: "load" or "buffer".
std::string misses_clause(const std::vector<AccessResult>& loads, const char* part) {
  const std::vector<MissedBytes> parts = misses_by_argument(loads);
  if (parts.empty()) return "Its L2 misses were not counted by access";
  MissedBytes all;
  for (const MissedBytes& each : parts) {
    all.value += each.value;
    all.uncertainty += each.uncertainty;
  }
  const auto uncounted = static_cast<std::uint64_t>(std::ranges::count(loads, nullptr, counted_misses));
  const char* whose = uncounted == 0 ? "loads" : "counted loads";
  const std::string aside = uncounted == 0 ? "" : formatted(" ({} not counted)", counted(uncounted, part));
  if (all.value == 0 && all.uncertainty == 0) return formatted("None of its {} misses L2{}", whose, aside);
  if (all.uncertainty >= all.value / 2) {
    return formatted("Its {} miss {} to {} in L2{}, which is too uncertain to split by argument", whose,
                     bytes_text(std::max(all.value - all.uncertainty, 0.0)), bytes_text(all.value + all.uncertainty),
                     aside);
  }
  return formatted("{} of the {} that its {} miss in L2{}", shares_text(parts, all),
                   uncertain_bytes_text(all.value, all.uncertainty), whose, aside);
}

// The load with the most hits in one cache, among those that surely hit it half of the time. Empty if there is none.
std::string hits_clause(const std::vector<AccessResult>& loads) {
  std::string clause;
  double most_hits = -1;
  for (const AccessResult& load : loads) {
    for (const bool in_l1 : {true, false}) {
      const Metric* rate = load.metrics.find(in_l1 ? "l1_hit_rate" : "l2_hit_rate");
      if (rate == nullptr || rate->value - rate->uncertainty < 0.5) continue;
      const Metric* sectors = load.metrics.find(in_l1 ? "l1_sectors" : "l2_read_sectors");
      const double hits = sectors == nullptr ? 0 : rate->value * sectors->value;
      if (hits <= most_hits) continue;
      most_hits = hits;
      std::string subject = owner_text(load);
      if (std::ranges::count(loads, subject, owner_text) > 1) subject += " at " + load.place();
      const Metric* l1_rate = load.metrics.find("l1_hit_rate");
      const bool is_of_all = in_l1 || load.op == "bulk" || (l1_rate != nullptr && l1_rate->value < 0.01);
      clause = formatted("; {} hits {} {} of the time{}", subject, in_l1 ? "L1" : "L2",
                         share_text(rate->value, rate->value - rate->uncertainty, rate->value + rate->uncertainty),
                         is_of_all ? "" : " that it misses L1");
    }
  }
  return clause;
}

}  // namespace

bool is_read(const AccessResult& access) {
  return !contains(std::array<std::string_view, 5>{"store", bulk_store_op, "prefetch", "atomic", "discard"}, access.op);
}

std::string misses_sentence(const PointResult& point) {
  std::vector<AccessResult> loads;
  std::ranges::copy_if(point.by_access, std::back_inserter(loads), is_read);
  if (loads.empty()) return "It has no loads from global memory.";
  std::vector<AccessResult> buffers;
  for (const BufferResult& buffer : buffers_by_window(point))
    buffers.push_back({.op = "load", .argument = buffer.argument, .metrics = buffer.metrics});
  const auto is_counted = [](const AccessResult& part) { return counted_misses(part) != nullptr; };
  if (std::ranges::none_of(loads, is_counted) && std::ranges::any_of(buffers, is_counted))
    return misses_clause(buffers, "buffer") + hits_clause(buffers) + ".";
  return misses_clause(loads, "load") + hits_clause(loads) + ".";
}

}  // namespace cacheprobe::results
