#include "results/import/transcript.h"

#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

constexpr int most_label_repeats = 100;

std::vector<std::string> key_of_kernel(const KernelIdentity& identity) {
  return {identity.process, identity.launch, identity.device, identity.name, identity.grid, identity.block};
}

// --print-metric-name label-name gives "L2 Hit Rate (lts__t_sector_hit_rate.pct)".
std::string counter_or_label(const std::string& name) {
  const std::size_t open = name.rfind(" (");
  if (open == std::string::npos || !name.ends_with(')') || name.find("__", open) == std::string::npos) return name;
  return name.substr(open + 2, name.size() - open - 3);
}

}  // namespace

PrintedKernel& Transcript::add_kernel(const KernelIdentity& identity, const Location& where) {
  if (kernels.size() == most_profiled_kernels)
    throw InputError(where,
                     formatted("a file can have {} kernels or launches at most", count_text(most_profiled_kernels)));
  latest_places[key_of_kernel(identity)] = kernels.size();
  return kernels.emplace_back(PrintedKernel{.identity = identity});
}

PrintedKernel* Transcript::latest(const KernelIdentity& identity) {
  const auto found = latest_places.find(key_of_kernel(identity));
  return found != latest_places.end() ? &kernels[found->second] : nullptr;
}

void Transcript::add_figure(PrintedKernel& kernel, PrintedFigure figure) {
  if (++figure_count > most_profiled_figures)
    throw InputError(figure.where, formatted("a file can have {} figures at most", count_text(most_profiled_figures)));
  const std::string name = figure.name;
  kernel.figures.emplace(name, std::move(figure));
}

void Transcript::add_ncu_figure(PrintedKernel& kernel, PrintedFigure figure, const std::string& section) {
  const std::string label = figure.name = counter_or_label(figure.name);
  for (int repeat = 1; const PrintedFigure* earlier = kernel.find(figure.name); ++repeat) {
    if (earlier->value == figure.value && earlier->unit == figure.unit) return;
    if (label.find("__") != std::string::npos || repeat > most_label_repeats) {
      throw InputError(figure.where,
                       formatted("{} has another value for this launch on line {}", label, earlier->where.line));
    }
    figure.name = repeat == 1 ? formatted("{} ({})", label, section) : formatted("{} ({}, {})", label, section, repeat);
  }
  add_figure(kernel, std::move(figure));
}

}  // namespace cacheprobe::results
