#include "results/report/terminal.h"

#include <cmath>

#include "core/policy/snippet.h"
#include "core/support/decimal.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "results/report/columns.h"
#include "results/report/tuning_advice.h"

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
  if (has_own_kernel(experiment)) {
    const auto line_of = [](const auto& access) { return formatted("{}: {}", access.first, access.second); };
    return changed.empty() ? "unchanged" : joined(transformed(changed, line_of), "\n");
  }
  const auto policy_of = [&](const std::string& stream) {
    return changed.contains(stream) ? changed.at(stream) : stream_param(experiment.points.front(), stream, "policy");
  };
  return joined(grouped_by_text(experiment.streams, policy_of), "\n");
}

std::string final_table(const ExperimentResult& experiment, const Screen& screen) {
  std::vector<Column> columns{{""},
                              {"policies"},
                              {"time us", {}, true, has_own_kernel(experiment) ? spare_column : 0},
                              {"gain", {}, true},
                              {"99% interval", {}, true}};
  add_row(columns,
          {"baseline", policies_text(experiment, {}), formatted("{:.1f}", experiment.tuning->baseline_us), "", ""});
  std::vector<std::string> refusals;
  for (const Tuning::Finalist& finalist : experiment.tuning->finalists) {
    std::string outcome = finalist.is_winner ? "winner" : "finalist";
    if (!finalist.refused.empty()) {
      if (!contains(refusals, finalist.refused)) refusals.push_back(finalist.refused);
      outcome = formatted("refused {}", std::ranges::find(refusals, finalist.refused) - refusals.begin() + 1);
    }
    add_row(columns, {outcome, policies_text(experiment, finalist.policies), formatted("{:.1f}", finalist.time_us),
                      formatted("{:.3f}", finalist.gain.value), interval_text(finalist.gain)});
    if (finalist.is_winner) columns.front().cells.back().colour = Colour::green;
    if (!finalist.refused.empty()) columns.front().cells.back().colour = Colour::red;
  }
  std::string text = render_table(columns, screen) + (refusals.empty() ? "" : "\n");
  for (std::size_t i = 0; i < refusals.size(); ++i)
    text += screen.wrapped(formatted("  refused {}: {}", i + 1, refusals[i]), 4);
  return text;
}

std::string explanation(const PointResult& before, const PointResult& now) {
  std::vector<std::string> changes;
  for (const char* name : {"l1_hit_rate", "texture_hit_rate", "l2_hit_rate", "dram_read_bytes", "dram_write_bytes"}) {
    const Metric* a = before.metrics.find(name);
    const Metric* b = now.metrics.find(name);
    if (a == nullptr || b == nullptr) continue;
    const bool rate = unit_of(name) == Unit::rate;
    // An own kernel has no planned bytes.
    const Metric* traffic = before.metrics.find("requested_bytes");
    if (traffic == nullptr) traffic = before.metrics.find("dram_read_bytes");
    const double least_change = 0.01 * (rate ? 1 : (traffic == nullptr ? a : traffic)->value);
    if (std::abs(a->value - b->value) <= least_change + a->uncertainty + b->uncertainty) continue;
    changes.push_back(formatted("the {} goes from {} to {}", metric_title(name), metric_cell(name, before.metrics).text,
                                metric_cell(name, now.metrics).text));
  }
  if (before.metrics.find("l1_hit_rate") == nullptr && before.metrics.find("l2_hit_rate") == nullptr)
    return "No hit rates were measured to explain that.";
  return changes.empty() ? formatted("No hit rate or DRAM count{} changes enough to explain that.",
                                     before.by_access.empty() ? "" : " of the whole launch")
                         : "With it, " + joined(changes, "; ") + ".";
}

std::string nothing_wins_text(const Tuning& tuning) {
  if (tuning.finalists.empty()) return "Nothing wins: no other policy could be timed.";
  const auto is_allowed = [](const Tuning::Finalist& finalist) { return finalist.refused.empty(); };
  const auto nearest = std::ranges::find_if(tuning.finalists, is_allowed);
  const std::string& refusal = tuning.finalists.front().refused;
  if (nearest == tuning.finalists.end())
    return formatted("Nothing wins: every finalist was refused. The fastest: {}. Keep the baseline.", refusal);
  const std::string gain = formatted("{:.3f} times as fast ({})", nearest->gain.value, interval_text(nearest->gain));
  if (nearest->gain.low > 1.01 && tuning.baseline_us - nearest->time_us <= timer_resolution_us)
    return formatted(
        "Nothing wins: the nearest saves no more than the {} us that the timer resolves. Tune a larger launch.",
        timer_resolution_us);
  if (std::ranges::all_of(tuning.finalists, is_allowed))
    return formatted("Nothing wins: no policy is clearly 1% faster. The nearest is {}. Keep the baseline.", gain);
  return formatted("Nothing wins: no accepted finalist is clearly 1% faster. The nearest is {}.{} Keep the baseline.",
                   gain, refusal.empty() ? "" : formatted(" The fastest was refused: {}.", refusal));
}

// What follows the gain and its interval: whether the output is the baseline's, and any loss that was measured.
std::string caveats_text(const Tuning& tuning) {
  std::string text = ".";
  if (tuning.output == "identical") text = ", with identical output.";
  if (tuning.output != "identical" && !tuning.output.empty())
    text += formatted(" Its output could not be shown to be the baseline's: {}.", tuning.output);
  std::vector<std::string> losses;
  for (const Tuning::Elsewhere& other : tuning.elsewhere) {
    if (other.gain.high < 1) losses.push_back(other.state);
  }
  return losses.empty() ? text : formatted("{} It is a loss in another state of L2: {}.", text, joined(losses, ", "));
}

std::string snippets_text(const ExperimentResult& experiment) {
  const PointResult& after = experiment.points.back();
  std::vector<std::string> changed = experiment.streams;
  std::erase_if(changed, [&](const std::string& stream) {
    return access_of(experiment.points.front(), stream).policy.modifiers == access_of(after, stream).policy.modifiers;
  });
  const auto snippet_of = [&](const std::string& stream) {
    const Access access = access_of(after, stream);
    return formatted("policy = \"{}\"\n{}", access.policy.name(), inline_ptx(access));
  };
  std::string text;
  for (const std::string& snippet : grouped_by_text(changed, snippet_of)) text += "\n// " + printable(snippet);
  return text;
}

}  // namespace

std::string search_text(const ExperimentResult& experiment, const Screen& screen) {
  const Tuning& tuning = experiment.tuning.value();
  return screen.wrapped(formatted("Timed {}{}. The fastest then ran {} times each, alternating with the baseline.",
                                  counted(tuning.kernels, "kernel"),
                                  tuning.finished ? "" : " before the search's time ran out", tuning.repeats)) +
         "\n" + final_table(experiment, screen);
}

std::string advice_text(const ExperimentResult& experiment, const Screen& screen) {
  const Tuning& tuning = experiment.tuning.value();
  const auto winner = std::ranges::find_if(tuning.finalists, &Tuning::Finalist::is_winner);
  if (winner == tuning.finalists.end()) return screen.wrapped(nothing_wins_text(tuning));
  const PointResult& before = experiment.points.front();
  const PointResult& after = experiment.points.back();
  if (after.status >= Status::fail) return screen.wrapped("The fastest kernel failed its checks, so do not use it.");

  const Gain& gain = winner->gain;
  if (!has_own_kernel(experiment)) {
    return screen.wrapped(formatted("The winner is {:.2f} times as fast ({}){} {}", gain.value, interval_text(gain),
                                    caveats_text(tuning), explanation(before, after))) +
           changed_accesses_text(before, after, screen) + snippets_text(experiment) + costs_text(tuning, screen);
  }
  // The interval is rounded outwards, so that it still holds.
  return screen.wrapped(formatted("{:.2f} times as fast ({:.2f} to {:.2f}){}", gain.value,
                                  std::floor(100 * gain.low + 1e-9) / 100, std::ceil(100 * gain.high - 1e-9) / 100,
                                  caveats_text(tuning))) +
         screen.wrapped(explanation(before, after)) + changed_accesses_text(before, after, screen) +
         edits_text(tuning, gain, screen) + costs_text(tuning, screen);
}

}  // namespace cacheprobe::results
