#include "plan/expectation.h"

#include "config/quantity.h"
#include "plan/resolve.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

void check_metric_name(const Constraint& check, const Config& config) {
  std::vector<std::string> known = names_in(metric_kinds);
  known.emplace_back("sass");
  known.emplace_back("when");
  for (const Literal& counter : config.counters) known.push_back(counter.text);
  if (contains(known, check.key)) return;
  const bool of_a_stream = contains(names_in(config.streams), check.key.substr(0, check.key.find('.')));
  if (of_a_stream && find_metric(check.key) != nullptr) return;

  std::string fix = suggestion(of_a_stream ? check.key.substr(check.key.find('.') + 1) : check.key, known);
  if (check.key.find("__") != std::string::npos) fix = "to read that counter, list it in measure.counters";
  if (find_key(check.key) != nullptr) fix = formatted("to pick points, write when = {{ {} = ... }}", check.key);
  throw InputError(check.where, formatted("unknown metric `{}`: {}", check.key, fix));
}

double read_bound(const std::string& metric, const Literal& literal, const Target& target) {
  try {
    return unit_of(metric) == Unit::rate ? parse_rate(literal.text) : parse_quantity(literal.text, target).value;
  } catch (const InputError& error) {
    throw InputError(literal.where, formatted("{}: {}", metric, error.what()));
  }
}

std::vector<Verdict> read_verdicts(const Constraint& check) {
  if (check.one_of.empty()) throw InputError(check.where, "sass: name a verdict, as in sass = \"ok\"");
  std::vector<Verdict> verdicts;
  for (const Literal& literal : check.one_of) {
    const std::optional<Verdict> verdict = named<Verdict>(lowercase(literal.text));
    if (!verdict) {
      throw InputError(literal.where, formatted("sass: unknown verdict `{}`: {}", literal.text,
                                                suggestion(literal.text, all_names<Verdict>())));
    }
    verdicts.push_back(*verdict);
  }
  return verdicts;
}

Expectation read_check(const Constraint& check, const Target& target) {
  Expectation result{check.key, {}, {}, {}, check.where};
  if (check.key == "sass") {
    result.verdicts = read_verdicts(check);
    return result;
  }
  if (check.one_of.size() > 1) {
    throw InputError(check.where, formatted("{}: give one exact value, or {{ min = ..., max = ... }}", check.key));
  }
  if (!check.one_of.empty()) result.min = result.max = read_bound(check.key, check.one_of.front(), target);
  if (check.min) result.min = read_bound(check.key, *check.min, target);
  if (check.max) result.max = read_bound(check.key, *check.max, target);
  if (result.min && result.max && *result.min > *result.max) {
    throw InputError(check.where, formatted("{}: `min` is above `max`, so nothing could pass", check.key));
  }
  return result;
}

// What a value in `when` means at this point, in the form that the point's own value has.
Value condition_value(const std::string& key, const Literal& literal, const Point& point, const Target& target) {
  if (key == "case") return literal.text;
  if (literal.text.starts_with('=')) {
    if (const Value* leader = point.param(trimmed(literal.text.substr(1)))) return *leader;
    throw InputError(literal.where, formatted("{}: `{}` follows no key of this config", key, literal.text));
  }
  Value value = parse_value(key, literal, target);
  const auto* word = std::get_if<std::string>(&value);
  if (key == "launch.blocks" && word != nullptr) return named_block_count(*word, point, target);
  return value;
}

bool holds(const Constraint& condition, const Point& point, const Target& target) {
  const Value* actual = point.param(condition.key);
  if (actual == nullptr) throw InputError(condition.where, "`when` names a case, but the file has no [[case]]");
  const auto meaning = [&](const Literal& literal) { return condition_value(condition.key, literal, point, target); };
  if (!condition.one_of.empty()) {
    const auto equal = [&](const Literal& literal) { return meaning(literal) == *actual; };
    return std::count_if(condition.one_of.begin(), condition.one_of.end(), equal) > 0;
  }
  if (!std::holds_alternative<std::uint64_t>(*actual)) {
    throw InputError(condition.where,
                     formatted("{} is not a number, so it has no min or max; give a list", condition.key));
  }
  const bool above_min = !condition.min || *actual >= meaning(*condition.min);
  const bool below_max = !condition.max || *actual <= meaning(*condition.max);
  return above_min && below_max;
}

}  // namespace

std::vector<Expectation> read_checks(const ExpectEntry& entry, const Config& config, const Target& target) {
  std::vector<Expectation> checks;
  for (const Constraint& check : entry.checks) {
    check_metric_name(check, config);
    checks.push_back(read_check(check, target));
  }
  for (const Constraint& condition : entry.when) {
    if (condition.key != "case" || config.cases.empty()) continue;
    for (const Literal& name : condition.one_of) {
      const std::vector<std::string> known = names_in(config.cases);
      if (contains(known, name.text)) continue;
      throw InputError(name.where, formatted("no case is named `{}`: {}", name.text, suggestion(name.text, known)));
    }
  }
  return checks;
}

std::vector<bool> picked_points(const ExpectEntry& entry, const std::vector<Point>& points, const Target& target) {
  std::vector<bool> picked(points.size(), true);
  for (const Constraint& condition : entry.when) {
    for (std::size_t i = 0; i < points.size(); ++i) picked[i] = holds(condition, points[i], target) && picked[i];
  }
  return picked;
}

}  // namespace cacheprobe
