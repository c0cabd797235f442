#include "results/report/formats.h"

#include "core/support/embedded.h"
#include "core/support/printable.h"
#include "core/support/text.h"
#include "results/report/by_access.h"
#include "results/report/columns.h"
#include "results/report/html_code.h"
#include "results/report/html_table.h"
#include "results/report/page_data.h"
#include "results/report/remarks.h"
#include "results/report/terminal.h"
#include "results/report/tuning_advice.h"

namespace cacheprobe::results {
namespace {

// Lists the failures of all experiments first, then the notes, and then the absent metrics.
std::string html_remarks(const RunResult& run) {
  std::array<std::string, 3> lists;
  for (std::size_t number = 1; number <= run.experiments.size(); ++number) {
    const ExperimentResult& experiment = run.experiments[number - 1];
    if (run.kind == ResultKind::code) {
      lists[0] += html_code_problems(experiment, number, true);
      lists[1] += html_code_problems(experiment, number, false);
      continue;
    }
    for (const RemarkLine& line : remarks_on(experiment)) {
      const bool failed = line.label == "fail" || line.label == "error";
      lists.at(failed ? 0 : (line.label.starts_with("no ") ? 2 : 1)) += formatted(
          "<li><a class=\"{}\" href=\"#e{}p{}\">{}</a> {} {}</li>\n", failed ? "bad" : "", number, line.example,
          as_markup(line.label), run.experiments.size() > 1 ? as_markup(experiment.name) : "", as_markup(line.text));
    }
  }
  const std::string all = lists[0] + lists[1] + lists[2];
  return all.empty() ? "" : "<ul id=\"remarks\">\n" + all + "</ul>\n";
}

std::string html_text_block(const std::string& text) {
  const std::size_t first = text.find_first_not_of('\n');
  return first == std::string::npos ? "" : "<pre>" + as_markup(text.substr(first)) + "</pre>\n";
}

std::string html_folded(const char* title, const std::string& text) {
  return formatted("<details><summary>{}</summary>{}</details>\n", title, html_text_block(text));
}

// What goes with a point's figures by access. The scripts show a copy, with the source in place of the first table.
std::string html_by_access(const PointResult& point) {
  const AccessTables shown = access_tables(point);
  std::string text = "<template>";
  if (!shown.sentence.empty()) text += "<p class=\"sentence\">" + as_markup(shown.sentence) + "</p>\n";
  text += "<slot></slot>";
  for (std::size_t i = 1; i < shown.tables.size(); ++i) text += html_table(shown.tables[i]);
  for (const std::string& note : shown.notes) text += "<p class=\"faint\">" + as_markup(note) + "</p>\n";
  return text + "</template>\n";
}

// A tuning's answer comes first. Its edits stand in the source, and what else must be known of them follows that.
std::string html_own_kernel(const ExperimentResult& experiment) {
  std::string text = "<p class=\"kernel\">" + as_markup(kernels_text(experiment)) + "</p>\n";
  if (experiment.tuning) {
    const std::string advice = advice_text(experiment, false);
    text += "<p class=\"answer\">" + as_markup(advice.substr(0, advice.find("\n\n"))) + "</p>\n";
  }
  text += "<div class=\"source\"></div>\n" + joined(transformed(experiment.points, html_by_access), "");
  if (const Tuning::Finalist* winner = usable_winner(experiment)) {
    text +=
        html_text_block(edits_outcome_text(*experiment.tuning, winner->gain) + costs_text(*experiment.tuning, false));
    const std::string& functions = experiment.tuning->edit_functions;
    if (!functions.empty()) text += "<p>Paste this above the kernel:</p>\n" + html_text_block(functions);
  }
  return text + (experiment.tuning ? html_folded("The search", search_text(experiment, false)) : "");
}

std::string html_points(const ExperimentResult& experiment, std::size_t number) {
  const std::vector<HtmlRow> rows = transformed(experiment.points, [&](const PointResult& point) {
    const bool is_predicted = (point.method == Method::model && !has_own_kernel(experiment)) || is_replayed(point);
    return HtmlRow{.id = formatted("e{}p{}", number, experiment.number_of(point)),
                   .kind = is_predicted ? "predicted" : ""};
  });
  const std::string table = html_table(result_columns(experiment), rows);
  const bool has_predictions = std::ranges::any_of(experiment.points, [&](const PointResult& point) {
    if (is_replayed(point)) return true;
    return point.method == Method::model ? !has_own_kernel(experiment) : !point.prediction.values.empty();
  });
  const char* key = R"(<p class="key"><span class="predicted">Hatched italics</span> are the model's predictions.</p>)";
  return formatted("<div class=\"points\">{}{}</div>\n", table, has_predictions ? key : "");
}

std::string html_section(const ExperimentResult& experiment, ResultKind kind, std::size_t number) {
  std::string text = formatted("<section id=\"e{}\" class=\"of-{}\">\n<h2>{} <small>{}</small></h2>\n", number,
                               name_of(kind), as_markup(experiment.name), archs_text(experiment));
  if (!experiment.description.empty()) text += "<p>" + as_markup(experiment.description) + "</p>\n";
  if (kind == ResultKind::code) return text + html_functions(experiment, number) + "</section>\n";
  const std::string plots = "<div class=\"plots\"></div>\n";
  if (has_own_kernel(experiment)) {
    text += html_own_kernel(experiment) + html_points(experiment, number) + plots;
  } else {
    if (experiment.tuning)
      text += html_text_block(advice_text(experiment, false) + "\n" + search_text(experiment, false));
    text += plots + html_points(experiment, number);
  }
  if (kind != ResultKind::profile) text += html_folded("Config", experiment.config_text);
  return text + "</section>\n";
}

std::string page_parts(std::string_view ending) {
  std::string text;
  for (const EmbeddedFile& file : page_files()) {
    if (std::string_view(file.name).ends_with(ending)) text += file.text;
  }
  return text;
}

}  // namespace

std::string html_report(const RunResult& run) {
  std::string sections;
  for (std::size_t i = 0; i < run.experiments.size(); ++i)
    sections += html_section(run.experiments[i], run.kind, i + 1);
  // A plot is saved as a PNG by way of an image of its SVG, which is what blob: is allowed for.
  return formatted(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{0} - cacheprobe</title>
<style>
{1}</style>
</head>
<body>
<h1>cacheprobe <small>{2}</small></h1>
<p>{3}</p>
{4}<noscript><p>The plots and the source need JavaScript.</p></noscript>
{5}<script type="application/json" id="data">{6}</script>
<script>
'use strict';
{7}showReport(JSON.parse(document.getElementById('data').textContent));
</script>
</body>
</html>
)",
                   as_markup(joined(names_in(run.experiments), ", ")), page_parts(".css"),
                   as_markup(summary_text(run, false)), as_markup(opening_text(run)), html_remarks(run), sections,
                   page_data(run), page_parts(".js"));
}

}  // namespace cacheprobe::results
