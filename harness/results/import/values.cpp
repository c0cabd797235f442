#include "results/import/transcript.h"

#include <cmath>
#include <set>

#include "core/support/numerals.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

struct ScaledUnit {
  std::string name;
  int exponent = 0;
};

// Nsight Compute's prefixes are powers of 1000. It shrinks only seconds and enlarges only the rest, so the letter case,
// which a spreadsheet may have changed, is not needed to tell milli from mega.
ScaledUnit unprefixed(const std::string& unit) {
  using Prefixes = std::map<std::string, int>;
  static const Prefixes of_time{{"", 0}, {"n", -9}, {"u", -6}, {"µ", -6}, {"m", -3}};
  static const Prefixes of_counts{{"", 0}, {"k", 3}, {"m", 6}, {"g", 9}, {"t", 12}};
  const std::string lower = lowercase(unit);
  for (const std::string_view base : {"byte", "second", "s", "hz", "cycle", "sector", "request", "inst"}) {
    if (!lower.ends_with(base)) continue;
    const bool is_time = base == "s" || base == "second";
    const int* exponent = find_mapped(is_time ? of_time : of_counts, lower.substr(0, lower.size() - base.size()));
    if (exponent != nullptr) return {is_time ? "second" : std::string(base), *exponent};
  }
  return {unit};
}

ScaledUnit base_unit(const std::string& unit) {
  const std::vector<std::string> parts = split(unit, '/');
  const ScaledUnit above = unprefixed(parts.front());
  if (parts.size() == 1) return above.name == "second" ? ScaledUnit{"nsecond", above.exponent + 9} : above;
  if (parts.size() > 2) return {unit};
  const ScaledUnit below = unprefixed(parts.back());
  return {above.name + "/" + below.name, above.exponent - below.exponent};
}

bool means_no_value(const std::string& text) {
  const std::string lower = lowercase(text);
  return lower.ends_with("n/a") || (lower.starts_with('<') && lower.ends_with('>')) ||
         contains(std::array{"", "-", "na", "nan", "-nan", "nan%", "inf", "-inf", "no data"}, lower);
}

// Whether one launch can only have a whole number of it.
bool is_whole_count(const PrintedFigure& figure) {
  if (figure.name.ends_with("_transactions")) return true;
  if (figure.name.starts_with("device__attribute_")) return figure.unit.empty();
  return figure.name.ends_with(".sum") && figure.min.empty() &&
         contains(std::array{"", "sector", "request", "byte", "inst", "cycle"}, lowercase(figure.unit));
}

// Which of '.' and ',' the file's numbers show to be its decimal mark. In some locales Nsight Compute writes 1.695.000
// beside 4.194304, and then there are two.
struct DecimalMarks {
  DecimalMarks(const Transcript& transcript, ProfilerTool tool) {
    for (const PrintedKernel& kernel : transcript.kernels) {
      for (const auto& [name, figure] : kernel.figures) {
        const bool whole = tool == ProfilerTool::ncu && is_whole_count(figure);
        for (const std::string* text : {&figure.value, &figure.min, &figure.max}) add(*text, whole);
      }
    }
  }

  void add(const std::string& text, bool whole) {
    if (text.find_first_of(".,") == std::string::npos) return;
    const std::string digits = split_numeral(text).digits;
    if (digits.ends_with('.') || digits.ends_with(',')) return;  // It is damaged, or is text.
    const auto reads_with = [&](char mark) {
      const std::optional<double> value = number_with_mark(digits, mark);
      return value && (!whole || *value == std::floor(*value));
    };
    const bool point = reads_with('.');
    if (point != reads_with(',')) marks.insert(point ? '.' : ',');
    const bool six_decimals = digits.size() > 7 && digits.find_last_of(".,") == digits.size() - 7;
    has_padded_fraction = has_padded_fraction || (six_decimals && digits.ends_with('0'));
  }

  std::set<char> marks;
  // Nsight Compute pads a fraction to six digits and a spreadsheet does not. Beside that, three digits are a group.
  bool has_padded_fraction = false;
};

class ValueReader {
 public:
  ValueReader(const Transcript& transcript, ProfilerTool tool)
      : tool_(tool), separator_(transcript.separator), evidence_(transcript, tool) {}

  void add(ProfiledKernel& kernel, const PrintedFigure& figure) const {
    // A mean over an overflow is no number either.
    for (const std::string* text : {&figure.value, &figure.min, &figure.max}) {
      if (!means_no_value(*text) || (text->empty() && text != &figure.value)) continue;
      kernel.absent[figure.name] = formatted("the profiler gave {} for it", text->empty() ? "no value" : *text);
      return;
    }
    if (tool_ == ProfilerTool::ncu &&
        (figure.value.starts_with('(') || split_numeral(figure.value).suffix.starts_with(';'))) {
      kernel.absent[figure.name] = "the profiler gave a list of instances for it, and no total";
      return;
    }
    if (is_text(figure)) {
      kernel.absent[figure.name] = "it is no number, but the text " + figure.value;
      return;
    }
    ProfiledValue result = read(figure.value, figure);
    if (!figure.min.empty() && !figure.max.empty()) add_range(result, figure);
    kernel.values[figure.name] = result;
  }

 private:
  // Nsight Compute lists names and settings among its metrics.
  [[nodiscard]] bool is_text(const PrintedFigure& figure) const {
    if (tool_ != ProfilerTool::ncu || !figure.unit.empty() || figure.name.ends_with(".sum")) return false;
    const Numeral numeral = split_numeral(figure.value);
    return !(numeral.suffix.empty() || numeral.suffix.starts_with('(')) ||
           !(number_with_mark(numeral.digits, '.') || number_with_mark(numeral.digits, ','));
  }

  void add_range(ProfiledValue& mean, const PrintedFigure& figure) const {
    const ProfiledValue least = read(figure.min, figure);
    const ProfiledValue most = read(figure.max, figure);
    const auto is_throughput = [](const ProfiledValue& one) { return one.unit.ends_with("B/s"); };
    // nvprof's mean throughput is the mean count over the mean time, which need not lie between the two.
    const bool agree = is_throughput(mean) ? is_throughput(least) && is_throughput(most)
                                           : least.unit == mean.unit && most.unit == mean.unit &&
                                                 mean.value >= least.value - 0.01 * std::abs(least.value) &&
                                                 mean.value <= most.value + 0.01 * std::abs(most.value);
    if (!agree) {
      throw InputError(figure.where, formatted("{} cannot have a mean of `{}` between `{}` and `{}`", figure.name,
                                               figure.value, figure.min, figure.max));
    }
    if (least.value == most.value && least.unit == most.unit) return;
    if (least.unit == mean.unit || least.value == 0) mean.min = least.value;
    if (most.unit == mean.unit) mean.max = most.value;
  }

  [[nodiscard]] ProfiledValue read(const std::string& text, const PrintedFigure& figure) const {
    const Numeral numeral = split_numeral(text);
    const std::string& suffix = numeral.suffix;
    const std::size_t bracket = suffix.find('(');
    const bool bracketed = bracket != std::string::npos && suffix.ends_with(')');
    if (tool_ == ProfilerTool::ncu) {
      // In brackets after a total are its instances.
      if (suffix.empty() || suffix == figure.unit || (bracketed && bracket == 0)) {
        const ScaledUnit unit = base_unit(figure.unit);
        return {number(numeral, unit.exponent, text, figure), unit.name};
      }
    } else if (numeral.digits.empty() && bracketed) {
      if (const auto level = whole_number(suffix.substr(bracket + 1, suffix.size() - bracket - 2)))
        return {static_cast<double>(*level), "of 10"};
    } else if (contains(std::array{"", "%", "B/s", "KB/s", "MB/s", "GB/s", "TB/s"}, suffix)) {
      return {number(numeral, 0, text, figure), suffix};
    }
    throw not_a_number(text, figure);
  }

  [[nodiscard]] double number(const Numeral& numeral, int exponent, const std::string& text,
                              const PrintedFigure& figure) const {
    const std::optional<double> by_point = number_with_mark(numeral.digits, '.', exponent);
    const std::optional<double> by_comma = number_with_mark(numeral.digits, ',', exponent);
    if (!by_point && !by_comma) throw not_a_number(text, figure);
    if (!by_point || !by_comma || by_point == by_comma) return by_point ? *by_point : *by_comma;
    const std::set<char>& marks = evidence_.marks;
    // Only one of the two readings takes the mark for a thousands separator, and that is the larger.
    const bool shows_groups = is_whole_count(figure) ? marks.size() == 2 || evidence_.has_padded_fraction
                                                     : marks.size() == 2 && evidence_.has_padded_fraction;
    if (tool_ == ProfilerTool::ncu && shows_groups)
      return std::abs(*by_point) > std::abs(*by_comma) ? *by_point : *by_comma;
    // The profilers' own habits settle it where the file does not: Nsight Compute's 1,024 and nvprof's 58.338GB/s.
    const bool has_comma = numeral.digits.find(',') != std::string::npos;
    const bool habitual = marks.empty() && (has_comma ? separator_ == ',' && numeral.suffix.empty() && exponent == 0
                                                      : !numeral.suffix.empty());
    const double value = marks.contains(',') ? *by_comma : *by_point;
    if ((marks.size() == 1 || habitual) && (!is_whole_count(figure) || value == std::floor(value))) return value;
    throw InputError(figure.where,
                     formatted("`{}` for {} may have a decimal mark or a thousands separator, and the file's other "
                               "numbers do not settle which; save it without thousands separators, or run the "
                               "profiler with LC_ALL=C",
                               text, figure.name));
  }

  static InputError not_a_number(const std::string& text, const PrintedFigure& figure) {
    return {figure.where, formatted("`{}` for {} is not a number", text, figure.name)};
  }

  ProfilerTool tool_;
  char separator_;
  DecimalMarks evidence_;
};

}  // namespace

std::vector<ProfiledKernel> read_values(const Transcript& transcript, ProfilerTool tool) {
  const ValueReader reader(transcript, tool);
  std::vector<ProfiledKernel> kernels;
  for (const PrintedKernel& printed : transcript.kernels) {
    ProfiledKernel& kernel = kernels.emplace_back(ProfiledKernel{printed.identity});
    for (const auto& [name, figure] : printed.figures) reader.add(kernel, figure);
  }
  return kernels;
}

}  // namespace cacheprobe::results
