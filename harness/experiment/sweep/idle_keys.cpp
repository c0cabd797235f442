// Finds keys that have no effect on any point of a sweep.
#include "core/support/text.h"
#include "experiment/kernel/kernel_point.h"
#include "experiment/sweep/sweep.h"

namespace cacheprobe::experiment {
namespace {

// The end of "KEY has no effect on ...", with the fix; empty if the key has an effect on the stream.
std::string idle_because(const Key& key, const Stream& stream, bool swept_by_set) {
  if (key.name == "fraction" && stream.prefetches() && !stream.uses_tma())
    return formatted("{}, which takes no fraction; pick another op",
                     stream.has_further_op() ? name_of(stream.access.op) : "a prefetch");
  if (key.name == "type" && stream.access.does().span == Span::line)
    return formatted("{}, which acts on whole lines; pick another op", name_of(stream.access.op));
  if (key.name == "fraction" && !hint_of(stream.access))
    return "this policy; add an L2:: priority such as L2::evict_last";
  // A file may sweep seeds on any pattern, which is how it measures one point several times.
  const std::vector<Pattern> patterns =
      key.name == "seed" && swept_by_set ? std::vector{Pattern::random, Pattern::chase, Pattern::zipf} : key.patterns;
  if (patterns.empty() || contains(patterns, stream.addresses.pattern)) return "";
  return formatted("this pattern; set pattern = \"{}\"", name_of(patterns.front()));
}

bool launch_passes_are_idle(const std::vector<Point>& points) {
  const auto follows = [](const Point& point) {
    return point.any([&](const Stream& stream) { return stream.passes == point.launch.passes; });
  };
  const auto same_passes = [](const Stream& a, const Stream& b) { return a.passes == b.passes; };
  const auto as_first = [&](const Point& point) {
    return std::equal(point.streams.begin(), point.streams.end(), points.front().streams.begin(), same_passes);
  };
  return !std::all_of(points.begin(), points.end(), follows) && std::all_of(points.begin(), points.end(), as_first);
}

// For the keys of the grid of two dimensions.
std::string idle_grid_error(const std::string& key, const std::vector<Point>& points) {
  const auto is_matrix = [](const Stream& stream) { return stream.addresses.pattern == matrix_pattern; };
  const auto is_grouped = [](const Stream& stream) { return stream.addresses.matrix.order == BlockOrder::grouped; };
  const auto anywhere = [&](const auto& holds) {
    return std::any_of(points.begin(), points.end(), [&](const Point& point) { return point.any(holds); });
  };
  if (!anywhere(is_matrix))
    return key + R"( has no effect without a stream with pattern = "matrix"; add one or remove it)";
  if (key != "launch.group" || anywhere(is_grouped)) return "";
  return R"(launch.group has no effect on this order; set order = "grouped" or remove it)";
}

std::string idle_argument_error(const std::string& key, const std::vector<Point>& points) {
  const std::string* error = nullptr;
  for (const Point& point : points) {
    const std::string* idle = find_mapped(point.own->arguments.idle, key);
    if (idle == nullptr && point.param(key) != nullptr && *point.param(key) != Value("")) return "";
    if (error == nullptr) error = idle;
  }
  return error != nullptr ? *error : "";
}

}  // namespace

std::string idle_key_error(const TypedKey& typed, const std::vector<Point>& points) {
  if (points.front().own) return idle_argument_error(typed.key, points);
  if (typed.key == "launch.passes" && typed.swept && launch_passes_are_idle(points))
    return "launch.passes has no effect, as every phase has passes of its own; sweep those instead";
  if (contains(std::array{"launch.columns", "launch.order", "launch.group"}, typed.key))
    return idle_grid_error(typed.key, points);
  const bool swept_by_set = typed.swept && typed.from_set;
  if (typed.key == "launch.in_flight" && swept_by_set &&
      std::all_of(points.begin(), points.end(), std::mem_fn(&Point::only_chases)))
    return "launch.in_flight has no effect, as a chase has one access in flight; sweep launch.threads instead";

  const std::vector<Stream>& streams = points.front().streams;
  const auto owns = [&](const Stream& stream) { return typed.key.starts_with(stream.name + "."); };
  const auto owner = std::find_if(streams.begin(), streams.end(), owns);
  if (owner == streams.end()) return "";
  const Key& key = *find_key(typed.key);
  const auto matters = [&](const Point& point) {
    return idle_because(key, point.streams[owner->index], swept_by_set).empty();
  };
  if (std::any_of(points.begin(), points.end(), matters)) return "";
  return formatted("{} has no effect on {} or remove it", typed.key, idle_because(key, *owner, swept_by_set));
}

bool can_idle_other_keys(const std::string& key) {
  const std::string name = key.substr(key.find('.') + 1);
  return key != "launch.passes" &&
         contains(std::array{"case", "pattern", "policy", "op", "phase", "passes", "fill", "order"}, name);
}

}  // namespace cacheprobe::experiment
