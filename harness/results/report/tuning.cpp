#include "results/report/terminal.h"

#include <cmath>

#include "core/policy/snippet.h"
#include "core/support/decimal.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "results/report/columns.h"

namespace cacheprobe::results {
namespace {

std::string stream_param(const PointResult& point, const std::string& stream, const char* key) {
  const Value* value = find_param(point.params, formatted("{}.{}", stream, key));
  if (value == nullptr) throw InputError(formatted("a tuned point has no {}.{}", stream, key));
  return literal_text(*value);
}

Access access_of(const PointResult& point, const std::string& stream) {
  const auto param = [&](const char* key) { return stream_param(point, stream, key); };
  return {named<Op>(param("op")).value_or(Op::load),
          named<Addressing>(param("addressing")).value_or(Addressing::global), parse_policy(param("policy")),
          parse_data_type(param("type")), parse_decimal(param("fraction")).value_or(1)};
}

// A line for each text, with the streams that have it, in the order in which they first do.
std::vector<std::string> grouped_by_text(const std::vector<std::string>& streams, const auto& text_of) {
  std::vector<std::string> texts;
  std::map<std::string, std::vector<std::string>> users;
  for (const std::string& stream : streams) {
    const std::string text = text_of(stream);
    if (!users.contains(text)) texts.push_back(text);
    users[text].push_back(stream);
  }
  for (std::string& text : texts) text = formatted("{}: {}", joined(users.at(text), ", "), text);
  return texts;
}

std::string policies_text(const ExperimentResult& experiment, const std::map<std::string, std::string>& changed) {
  const auto policy_of = [&](const std::string& stream) {
    return changed.contains(stream) ? changed.at(stream) : stream_param(experiment.points.front(), stream, "policy");
  };
  return joined(grouped_by_text(experiment.streams, policy_of), "\n");
}

std::string interval_text(const Gain& gain) { return formatted("{:.3f} to {:.3f}", gain.low, gain.high); }

std::string final_table(const ExperimentResult& experiment, bool colour) {
  std::vector<Column> columns{
      {""}, {"policies"}, {"time us", {}, true}, {"gain", {}, true}, {"99% interval", {}, true}};
  add_row(columns,
          {"baseline", policies_text(experiment, {}), formatted("{:.1f}", experiment.tuning->baseline_us), "", ""});
  for (const Tuning::Finalist& finalist : experiment.tuning->finalists) {
    add_row(columns, {finalist.is_winner ? "winner" : "", policies_text(experiment, finalist.policies),
                      formatted("{:.1f}", finalist.time_us), formatted("{:.3f}", finalist.gain.value),
                      interval_text(finalist.gain)});
    columns.front().cells.back().colour = Colour::green;
  }
  return render_table(columns, colour);
}

std::string explanation(const PointResult& before, const PointResult& now) {
  std::vector<std::string> changes;
  for (const char* name : {"l1_hit_rate", "l2_hit_rate", "dram_read_bytes", "dram_write_bytes"}) {
    const Metric* a = before.metrics.find(name);
    const Metric* b = now.metrics.find(name);
    if (a == nullptr || b == nullptr) continue;
    const bool rate = unit_of(name) == Unit::rate;
    const Metric* requested = before.metrics.find("requested_bytes");
    const double least_change = 0.01 * (rate || requested == nullptr ? 1 : requested->value);
    if (std::abs(a->value - b->value) <= least_change + a->uncertainty + b->uncertainty) continue;
    changes.push_back(formatted("{} goes from {} to {}", name, metric_cell(name, before.metrics).text,
                                metric_cell(name, now.metrics).text));
  }
  if (before.metrics.find("l1_hit_rate") == nullptr) return "No hit rates were measured to explain that.";
  return changes.empty() ? "No hit rate or DRAM count changes enough to explain that."
                         : "With it, " + joined(changes, "; ") + ".";
}

}  // namespace

std::string search_text(const ExperimentResult& experiment, bool colour) {
  const Tuning& tuning = experiment.tuning.value();
  return wrapped(formatted("Timed {}{}. The leaders then ran {} times each, in turn with the baseline.",
                           counted(tuning.kernels, "kernel"),
                           tuning.finished ? "" : " before the search's time ran out", tuning.repeats)) +
         "\n" + final_table(experiment, colour);
}

std::string advice_text(const ExperimentResult& experiment) {
  const std::vector<Tuning::Finalist>& finalists = experiment.tuning.value().finalists;
  if (finalists.empty()) return wrapped("Nothing wins: no other policy could be timed.");
  const auto winner = std::ranges::find_if(finalists, &Tuning::Finalist::is_winner);
  if (winner == finalists.end()) {
    const Gain& nearest = finalists.front().gain;
    return wrapped(formatted(
        "Nothing wins: no policy is surely 1% faster. The nearest is {:.3f} times as fast ({}). Keep the baseline.",
        nearest.value, interval_text(nearest)));
  }
  const PointResult& before = experiment.points.front();
  const PointResult& after = experiment.points.back();
  if (after.status >= Status::fail) return wrapped("The fastest kernel failed its checks, so do not use it.");

  std::string text = wrapped(formatted("The winner is {:.2f} times as fast ({}). {}", winner->gain.value,
                                       interval_text(winner->gain), explanation(before, after)));
  std::vector<std::string> changed = experiment.streams;
  std::erase_if(changed, [&](const std::string& stream) {
    return access_of(before, stream).policy.modifiers == access_of(after, stream).policy.modifiers;
  });
  const auto snippet_of = [&](const std::string& stream) {
    const Access access = access_of(after, stream);
    return formatted("policy = \"{}\"\n{}", access.policy.name(), inline_ptx(access));
  };
  for (const std::string& snippet : grouped_by_text(changed, snippet_of)) text += "\n// " + printable(snippet);
  return text;
}

}  // namespace cacheprobe::results
