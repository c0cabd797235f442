#include "plan/sweep.h"

#include <cmath>

#include "config/quantity.h"
#include "plan/resolve.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

struct Axis {
  std::string key;
  std::vector<Literal> values;
};

// The axes that multiply within one case.
struct Grid {
  std::string case_name;
  std::vector<Axis> axes;
};

[[noreturn]] void refuse_size(const Location& where) {
  throw InputError(where, formatted("the sweep has more than {} points; shorten an axis", count_text(most_points)));
}

double range_end(const std::string& key, const Literal& literal, const Target& target) {
  const Value value = parse_value(key, literal, target);
  if (const auto* number = std::get_if<std::uint64_t>(&value)) return static_cast<double>(*number);
  throw InputError(literal.where, formatted(R"({}: a range runs between numbers; list words as ["x", "y"])", key));
}

double range_increment(const std::string& key, const Range& range, const Target& target) {
  try {
    const double increment = parse_quantity(range.increment.text, target).value;
    if (range.multiplies ? increment > 1 : increment >= 1) return increment;
    throw InputError(range.multiplies ? "`factor` must be above 1" : "`step` must be at least 1");
  } catch (const InputError& error) {
    throw InputError(range.increment.where, formatted("{}: {}", key, error.what()));
  }
}

void append_range(Axis& axis, const Range& range, const Target& target) {
  const double from = range_end(axis.key, range.from, target);
  const double to = range_end(axis.key, range.to, target);
  const double increment = range_increment(axis.key, range, target);
  const Location& where = range.from.where;
  if (from > to) {
    throw InputError(where,
                     formatted("{}: `from` ({}) is above `to` ({})", axis.key, count_text(from), count_text(to)));
  }
  if (range.multiplies && from == 0) {
    throw InputError(where, formatted("{}: no factor gets a range away from 0; start at 1 or use `step`", axis.key));
  }
  double previous = -1;
  for (std::size_t i = 0;; ++i) {
    const auto steps = static_cast<double>(i);
    const double value = std::round(range.multiplies ? from * std::pow(increment, steps) : from + increment * steps);
    if (value > to) return;
    if (i == most_points) refuse_size(where);
    if (value != previous) axis.values.push_back({formatted("{:.0f}", value), where});
    previous = value;
  }
}

void set_axis(std::vector<Axis>& axes, const Setting& setting, const Target& target) {
  Axis axis{setting.key, {}};
  for (const auto& item : setting.values) {
    if (const auto* range = std::get_if<Range>(&item)) {
      append_range(axis, *range, target);
    } else {
      axis.values.push_back(std::get<Literal>(item));
    }
    if (axis.values.size() > most_points) refuse_size(setting.where);
  }
  const auto same = std::find_if(axes.begin(), axes.end(), [&](const Axis& other) { return other.key == axis.key; });
  (same == axes.end() ? axes.emplace_back() : *same) = std::move(axis);
}

std::vector<Case> chosen_cases(const Config& config) {
  const auto choice = std::find_if(config.overrides.begin(), config.overrides.end(),
                                   [](const Setting& setting) { return setting.key == "case"; });
  if (choice == config.overrides.end()) return config.cases.empty() ? std::vector<Case>(1) : config.cases;
  std::vector<Case> cases;
  for (const auto& item : choice->values) {
    const std::string& name = std::get<Literal>(item).text;
    const auto found =
        std::find_if(config.cases.begin(), config.cases.end(), [&](const Case& c) { return c.name == name; });
    if (found == config.cases.end()) {
      throw InputError(choice->where,
                       formatted("no case is named `{}`: {}", name, suggestion(name, names_in(config.cases))));
    }
    cases.push_back(*found);
  }
  return cases;
}

std::vector<Grid> make_grids(const Config& config, const Target& target) {
  std::vector<Grid> grids;
  std::size_t total = 0;
  for (const Case& chosen : chosen_cases(config)) {
    Grid grid{chosen.name, {}};
    for (const auto* settings : {&config.settings, &chosen.settings, &config.overrides}) {
      for (const Setting& setting : *settings) {
        if (setting.key != "case") set_axis(grid.axes, setting, target);
      }
    }
    std::uint64_t points = 1;
    for (const Axis& axis : grid.axes) {
      points *= axis.values.size();
      if (total + points > most_points) refuse_size(axis.values.front().where);
    }
    total += static_cast<std::size_t>(points);
    grids.push_back(std::move(grid));
  }
  return grids;
}

// Steps `place` like an odometer; false after the last combination.
bool next_combination(std::vector<std::size_t>& place, const std::vector<Axis>& axes) {
  for (std::size_t i = axes.size(); i-- > 0;) {
    if (++place[i] < axes[i].values.size()) return true;
    place[i] = 0;
  }
  return false;
}

// A key that changes nothing would pass for an experiment on it.
void refuse_idle_keys(const std::vector<Grid>& grids, const std::vector<Point>& points) {
  for (const Grid& grid : grids) {
    for (const Axis& axis : grid.axes) {
      const std::string& name = find_key(axis.key)->name;
      if (name != "record" && name != "window") continue;
      const std::string pattern = axis.key.substr(0, axis.key.find('.')) + ".pattern";
      const auto shuffles = [&](const Point& point) {
        return *point.param(pattern) == Value("random") || *point.param(pattern) == Value("chase");
      };
      if (std::none_of(points.begin(), points.end(), shuffles)) {
        throw InputError(
            axis.values.front().where,
            formatted("{} has no effect on this pattern; set pattern = \"random\" or remove it", axis.key));
      }
    }
  }
}

}  // namespace

Sweep expand_sweep(const Config& config, const Target& target) {
  const std::vector<Grid> grids = make_grids(config, target);
  Sweep sweep;
  if (!config.cases.empty()) sweep.axes.emplace_back("case");
  for (const Grid& grid : grids) {
    for (const Axis& axis : grid.axes) {
      if (axis.values.size() > 1 && !contains(sweep.axes, axis.key)) sweep.axes.push_back(axis.key);
    }
    std::vector<std::size_t> place(grid.axes.size());
    do {
      Choices choices;
      for (std::size_t i = 0; i < place.size(); ++i) choices[grid.axes[i].key] = &grid.axes[i].values[place[i]];
      Point& point = sweep.points.emplace_back(resolve_point(config, choices, target));
      if (!config.cases.empty()) point.params.emplace(point.params.begin(), "case", grid.case_name);
    } while (next_combination(place, grid.axes));
  }
  if (config.overrides.empty()) refuse_idle_keys(grids, sweep.points);
  std::erase_if(sweep.axes, [&](const std::string& key) {
    const auto as_first = [&](const Point& point) { return *point.param(key) == *sweep.points.front().param(key); };
    return std::all_of(sweep.points.begin(), sweep.points.end(), as_first);
  });
  return sweep;
}

}  // namespace cacheprobe
