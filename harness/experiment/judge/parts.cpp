#include "experiment/judge/parts.h"

#include "core/support/names.h"
#include "core/support/text.h"
#include "experiment/kernel/kernel_point.h"
#include "measuring/by_load.h"

namespace cacheprobe::experiment {
namespace {

// A sum of the model's figures is the model's too.
Metrics with_source_of(const std::vector<const Metrics*>& parts, Metrics sum) {
  if (std::ranges::none_of(parts, [](const Metrics* part) { return has_modelled_sectors(*part); })) return sum;
  for (auto& [name, metric] : sum.values) metric.source = Source::model;
  return sum;
}

// The sum of the loads among some accesses. Where they are all stores, only their sectors.
Metrics sum_of_accesses(const std::vector<AccessResult>& all, const std::vector<std::size_t>& chosen) {
  std::vector<const Metrics*> loads;
  std::vector<const Metrics*> others;
  for (const std::size_t i : chosen) {
    const std::optional<Op> op = named<Op>(all[i].op);
    (all[i].op == "bulk" || (op && operation(*op).loads()) ? loads : others).push_back(&all[i].metrics);
  }
  // A texture takes no tag, so a sum without it would look like all that is read.
  for (const std::size_t i : chosen) {
    if (all[i].op == "texture")
      return measuring::uncounted_load({}, formatted("{} cannot be counted apart", all[i].label()));
  }
  if (!loads.empty()) return with_source_of(loads, measuring::sum_of_loads(loads));
  std::optional<double> sectors;
  for (const Metrics* metrics : others) {
    if (const Metric* own = metrics->find("l1_sectors")) sectors = sectors.value_or(0) + own->value;
  }
  return with_source_of(others, measuring::uncounted_load(sectors, "it is not loaded from"));
}

std::vector<std::size_t> accesses_where(const std::vector<AccessResult>& all, const auto& holds) {
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (holds(all[i])) chosen.push_back(i);
  }
  return chosen;
}

// `by_window` has what windows counted for each buffer, if they did. That takes the place of the sum of its loads.
void add_kernel_parts(const KernelPoint& point, const std::vector<Metrics>& by_window, PointResult& result) {
  const std::vector<AccessResult>& all = result.by_access;
  // An earlier run may have picked other accesses under the same name.
  const auto is_of_a_part = [](const auto& entry) {
    return find_metric(entry.first) != nullptr && entry.first.find('.') != std::string::npos;
  };
  std::erase_if(result.metrics.values, is_of_a_part);
  std::erase_if(result.metrics.absent, is_of_a_part);
  std::map<std::string, Metrics> by_name;
  for (const auto& [name, picked] : point.picked) by_name[name] = sum_of_accesses(all, picked);

  const auto is_untraced = [](const AccessResult& access) {
    const Metric* sectors = access.metrics.find("l1_sectors");
    return access.argument.label().empty() && access.op == "load" && (sectors == nullptr || sectors->value > 0);
  };
  const std::vector<std::size_t> untraced = accesses_where(all, is_untraced);
  for (const auto& [argument, contents] : point.arguments.buffers) {
    const std::string id = argument.id();
    const auto through = accesses_where(all, [&](const AccessResult& access) { return access.argument.id() == id; });
    Metrics metrics = sum_of_accesses(all, through);
    if (!untraced.empty())
      metrics = measuring::uncounted_load({}, formatted("{} may be to any buffer", all[untraced.front()].label()));
    const std::size_t place = result.by_buffer.size();
    const bool is_counted =
        place < by_window.size() && !(by_window[place].values.empty() && by_window[place].absent.empty());
    if (is_counted) metrics = by_window[place];
    by_name[argument.label()] = metrics;
    const bool is_only_written = !is_counted && untraced.empty() && std::ranges::all_of(through, [&](std::size_t i) {
      return all[i].op == "store" || all[i].op == "atomic";
    });
    result.by_buffer.push_back(
        {.argument = argument, .bytes = contents.bytes(), .metrics = is_only_written ? Metrics() : metrics});
  }
  for (const auto& [name, metrics] : by_name) result.metrics.merge(metrics.under(name + "."));
}

void add_stream_parts(const Point& point, PointResult& result) {
  const std::vector<AccessResult>& all = result.by_access;
  for (const Stream& owner : point.streams) {
    const auto on_it =
        accesses_where(all, [&](const AccessResult& access) { return access.argument.index == owner.index; });
    const auto is_listed = [&](const Stream& stream) {
      return stream.buffer != owner.index || !stream.loads() || !accesses_where(all, [&](const AccessResult& access) {
                                                                   return access.argument.name == stream.name;
                                                                 }).empty();
    };
    if (on_it.empty() || !std::ranges::all_of(point.streams, is_listed)) continue;
    result.by_buffer.push_back({.argument = {.index = owner.index, .name = owner.name},
                                .bytes = point.buffer_bytes(owner),
                                .metrics = sum_of_accesses(all, on_it)});
  }
  for (const AccessResult& access : all) result.metrics.merge(access.metrics.under(access.argument.name + "."));
}

}  // namespace

bool has_modelled_sectors(const Metrics& metrics) {
  const Metric* sectors = metrics.find("l1_sectors");
  return sectors != nullptr && sectors->source == Source::model;
}

void add_parts(const Point& point, const Evidence& evidence, const std::string& otherwise, PointResult& result) {
  if (!point.own) {
    if (evidence.kept != nullptr) result.by_access = evidence.kept->by_access;
    for (std::size_t i = 0; i < evidence.by_access.size(); ++i) {
      const Stream& stream = point.streams.at(i);
      if (evidence.by_access[i].values.empty()) continue;
      result.by_access.push_back({.op = name_of(stream.access.op),
                                  .argument = {.index = stream.buffer, .name = stream.name},
                                  .policy = stream.access.policy.name(),
                                  .metrics = evidence.by_access[i]});
    }
    return add_stream_parts(point, result);
  }
  const bool is_beside_counters = evidence.replayed && result.method == Method::counters;
  std::vector<Metrics> counted =
      evidence.kept != nullptr ? transformed(evidence.kept->by_access, &AccessResult::metrics) : evidence.by_access;
  if (evidence.replayed && !is_beside_counters) counted = evidence.replayed->by_access;
  if (is_beside_counters) result.prediction = evidence.replayed->whole;
  if (evidence.kept != nullptr) result.prediction = evidence.kept->prediction;
  for (std::size_t i = 0; i < point.own->source->accesses.size(); ++i) {
    AccessResult& access = result.by_access.emplace_back(point.own->listed(i));
    if (i < counted.size()) {
      access.metrics = counted[i];
    } else if (point.own->source->accesses[i].loads() || access.op == "bulk") {
      access.metrics = measuring::uncounted_load({}, otherwise);
    }
    if (is_beside_counters) access.prediction = evidence.replayed->by_access.at(i);
    if (evidence.kept != nullptr && i < counted.size()) access.prediction = evidence.kept->by_access[i].prediction;
    if (i < result.audit.accesses.size() && access.argument.index)
      result.audit.accesses[i].facts->argument_name = access.argument.name;
  }
  const std::vector<Metrics> by_window =
      evidence.kept != nullptr ? transformed(evidence.kept->by_buffer, &BufferResult::metrics) : evidence.by_buffer;
  if (!result.metrics.absent.empty()) add_kernel_parts(*point.own, by_window, result);
}

}  // namespace cacheprobe::experiment
