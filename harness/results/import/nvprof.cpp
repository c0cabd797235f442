#include "core/support/lines.h"
#include "core/support/numerals.h"
#include "core/support/text.h"
#include "results/import/csv.h"
#include "results/import/transcript.h"

namespace cacheprobe::results {
namespace {

// A kernel's events and metrics are in two tables. A figure that comes again is of another run.
void add_nvprof_figure(Transcript& transcript, KernelIdentity identity, const std::string& invocations,
                       PrintedFigure figure) {
  const std::optional<std::uint64_t> count = whole_number(invocations);
  if (!count) throw InputError(figure.where, formatted("`{}` is no number of invocations", invocations));
  if (figure.name.empty()) throw InputError(figure.where, "the row names no metric or event");
  identity.invocations = *count;
  identity.process = transcript.process;
  PrintedKernel* kernel = transcript.latest(identity);
  if (kernel == nullptr || kernel->find(figure.name) != nullptr)
    kernel = &transcript.add_kernel(identity, figure.where);
  // One figure may be of fewer invocations than the others of its kernel.
  kernel->identity.invocations = std::max(kernel->identity.invocations, *count);
  transcript.add_figure(*kernel, std::move(figure));
}

RowReader nvprof_csv_reader(CsvTable table, const Location& header) {
  const std::string name = table.has("event name") ? "event name" : "metric name";
  table.require({"device", "kernel", "invocations", name, "min", "max", "avg"}, header);
  if (table.has("total")) table.require({"total"}, header);
  return [table, name](std::string_view line, const Location& where, Transcript& transcript) mutable {
    const std::optional<CsvRow> row = table.row(line, where);
    if (!row) return;
    const auto field = [&](std::string_view column) { return table.field(*row, column); };
    if (field(name).empty() && field("avg").empty()) return;
    if (field("kernel").empty()) throw InputError(where, "the row names no kernel");
    transcript.separator = table.separator();
    add_nvprof_figure(transcript, {field("kernel"), field("device")}, field("invocations"),
                      {field(name), "", field("avg"), field("min"), field("max"), where});
  };
}

// "Low (1)" and "2.15 GB/s" are one word each.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (std::string word; !(word = next_piece(line, " \t\v\f")).empty();) {
    const bool level = word.starts_with('(') && word.ends_with(')') && whole_number(word.substr(1, word.size() - 2));
    const bool unit = word == "%" || (word.ends_with("B/s") && word.size() <= 4 && split_numeral(word).digits.empty());
    if (!words.empty() && (level || unit)) {
      words.back() += " " + word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

bool starts_with_number(const std::string& word) { return !split_numeral(word).digits.empty(); }

bool is_value_word(const std::string& word) {
  return starts_with_number(word) || word.find(" (") != std::string::npos || word.starts_with('<') ||
         contains(std::array{"n/a", "nan", "-nan", "inf"}, lowercase(word));
}

bool is_metric_word(const std::string& word) {
  return word.front() >= 'a' && word.front() <= 'z' &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

// Descriptions have spaces and nothing is quoted, so a row is read from both ends.
class NvprofTextReader {
 public:
  NvprofTextReader(bool described, bool totalled) : described_(described), values_(totalled ? 4 : 3) {}

  void operator()(std::string_view line, const Location& where, Transcript& transcript) {
    line = trimmed(line);
    if (line.starts_with("Device \"") && line.ends_with('"')) {
      line.remove_prefix(line.find('"') + 1);
      identity_ = {"", std::string(line.substr(0, line.size() - 1))};
    } else if (line.starts_with("Kernel:")) {
      identity_.name = trimmed(line.substr(line.find(':') + 1));
    } else if (const std::vector<std::string> words = words_of(line); is_row(words)) {
      if (identity_.name.empty()) throw InputError(where, "no `Kernel:` line comes before this row");
      if (!is_whole(words)) {
        throw InputError(where, formatted("the row is cut short or damaged: expected the invocations, a name and, at "
                                          "its end, {} values",
                                          values_));
      }
      const std::size_t min = words.size() - values_;
      add_nvprof_figure(transcript, identity_, words[0],
                        {words[1], "", words[min + 2], words[min], words[min + 1], where});
    }
  }

 private:
  [[nodiscard]] bool ends_in_values(const std::vector<std::string>& words) const {
    return words.size() >= values_ + 2 &&
           std::all_of(words.end() - static_cast<std::ptrdiff_t>(values_), words.end(), is_value_word);
  }

  // Whether it is meant as a row, even a damaged one. The program's own "10 passes done" is not.
  [[nodiscard]] bool is_row(const std::vector<std::string>& words) const {
    const auto surely_a_metric = [](const std::string& word) {
      return is_metric_word(word) && word.find('_') != std::string::npos;
    };
    if (words.size() < 2) return false;
    if (!whole_number(words[0])) return surely_a_metric(words[0]) && ends_in_values(words);
    return surely_a_metric(words[1]) || (is_metric_word(words[1]) && ends_in_values(words));
  }

  [[nodiscard]] bool is_whole(const std::vector<std::string>& words) const {
    if (!whole_number(words[0]) || !ends_in_values(words)) return false;
    return described_ ? !starts_with_number(words[words.size() - values_ - 1]) : words.size() == values_ + 2;
  }

  bool described_;
  std::size_t values_;
  KernelIdentity identity_;
};

}  // namespace

RowReader nvprof_reader(std::string_view header, const Location& where) {
  if (const std::optional<CsvTable> table = CsvTable::with_column(header, "invocations");
      table && !table->has("kernel name") && (table->has("kernel") || table->separator() != '\t')) {
    if (table->has("metric name") || table->has("event name")) return nvprof_csv_reader(*table, where);
  }
  if (!lowercase(trimmed(header)).starts_with("invocations")) return {};
  const std::string words = lowercase(joined(words_of(header), " "));
  if (words == "invocations metric name metric description min max avg") return NvprofTextReader(true, false);
  if (words == "invocations event name min max avg") return NvprofTextReader(false, false);
  if (words == "invocations event name min max avg total") return NvprofTextReader(false, true);
  if (words.starts_with("invocations metric name") || words.starts_with("invocations event name"))
    throw InputError(where, "these are not the columns of nvprof's summary, which end in Min, Max and Avg");
  return {};
}

}  // namespace cacheprobe::results
