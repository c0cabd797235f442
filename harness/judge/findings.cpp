#include "judge/findings.h"

#include "support/text.h"

namespace cacheprobe {

std::vector<Finding> find_findings(const Point& point, const Target& target, const KernelAudit& audit,
                                   const Metrics& metrics) {
  std::vector<Finding> findings;
  if (point.launch.cache == CacheState::cold && !target.can_empty_l2()) {
    findings.push_back(
        {"cold_became_full", formatted("{} cannot empty L2, so cache = \"cold\" starts with L2 full of other data",
                                       arch_name(target.arch))});
  }
  for (std::size_t i = 0; i < audit.accesses.size(); ++i) {
    const AccessAudit& access = audit.accesses[i];
    const Stream& stream = point.streams[i];
    if (access.verdict != Verdict::ok || !stream.loads() || stream.chases()) continue;
    if (static_cast<std::uint64_t>(access.in_flight) >= point.launch.in_flight) continue;
    findings.push_back(
        {"in_flight_reduced", formatted("the compiler has only {} of stream {}'s {} loads in flight before it uses one",
                                        access.in_flight, stream.name, point.launch.in_flight)});
  }
  const auto prefetches = [](const Stream& stream) { return stream.access.policy.has("L2::256B"); };
  const Metric* l2_sectors = metrics.find("l2_read_sectors");
  if (l2_sectors != nullptr && l2_sectors->source != Source::latency &&
      std::any_of(point.streams.begin(), point.streams.end(), prefetches)) {
    findings.push_back({"prefetch_counted", "L2's sectors and hit rate include part of what L2::256B prefetches"});
  }
  constexpr double one_point = 0.01;
  for (const char* name : {"l1_hit_rate", "l2_hit_rate"}) {
    const Metric* rate = metrics.find(name);
    if (rate == nullptr) continue;
    if (rate->value - rate->uncertainty > 1 + one_point / 2) {
      findings.push_back(
          {"impossible_rate", formatted("{} is above 100%: the launches that gave its hits and its sectors "
                                        "behaved differently, so do not rely on it",
                                        name)});
    }
    if (rate->min && rate->uncertainty >= one_point / 2) {
      findings.push_back(
          {"counts_vary", formatted("{} went from {:.1f}% to {:.1f}% over identical launches; the figure is "
                                    "their median",
                                    name, 100 * *rate->min, 100 * *rate->max)});
    }
  }
  return findings;
}

}  // namespace cacheprobe
