#include "run/tune/stream_accesses.h"

namespace cacheprobe::run {

std::vector<TunableAccess> tunable_accesses(const experiment::Point& point) {
  std::vector<TunableAccess> accesses;
  accesses.reserve(point.streams.size());
  for (const experiment::Stream& stream : point.streams) {
    accesses.push_back({.name = stream.name,
                        .own = {stream.access.policy.modifiers},
                        .legal = legal_policies(stream.access, point.target->arch, point.writes_to(stream)),
                        .op = stream.access.op,
                        .buffer_bytes = stream.addresses.size,
                        .executions = stream.addresses.accesses});
  }
  return accesses;
}

experiment::Point with_policies(experiment::Point point, const Assignment& policies) {
  for (experiment::Stream& stream : point.streams) {
    stream.access.policy = policies.at(stream.index);
    for (auto& [key, value] : point.params) {
      if (key == stream.name + ".policy") value = stream.access.policy.name();
    }
  }
  return point;
}

}  // namespace cacheprobe::run
