// The commands that compile and need no GPU.
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/output_kinds.h"
#include "app/cli/outputs.h"
#include "code/audit/inspect.h"
#include "code/inputs/inputs.h"
#include "core/support/paths.h"
#include "core/support/printable.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "experiment/streams/export/export.h"
#include "run/bundle/make.h"
#include "run/pipeline/planning.h"
#include "run/selftest/known_answers.h"

namespace cacheprobe::app {
namespace {

code::InspectRequest inspect_request(const Arguments& given) {
  code::InspectRequest request{.files = {given.inputs.begin(), given.inputs.end()},
                               .archs = given.archs,
                               .kernels = given.kernels,
                               .nvcc_flags = given.nvcc_flags,
                               .progress = progress_on_standard_error()};
  for (const std::string& folder : given.includes) request.nvcc_flags.push_back("-I" + folder);
  for (const std::string& macro : given.defines) request.nvcc_flags.push_back("-D" + macro);
  for (const std::string& text : given.required) request.required.emplace_back(text);
  for (const std::string& text : given.forbidden) request.forbidden.emplace_back(text);
  for (const std::string& text : given.allowed)
    std::ranges::move(code::parse_allowances(text), std::back_inserter(request.allowed));
  return request;
}

}  // namespace

int verify_command(const Arguments& given) {
  const code::InspectRequest request = inspect_request(given);
  const bool has_options_for_code = !request.kernels.empty() || !request.required.empty() ||
                                    !request.forbidden.empty() || !request.allowed.empty() ||
                                    !request.nvcc_flags.empty();
  if (!has_options_for_code && std::ranges::none_of(given.inputs, code::is_code)) {
    const std::vector<int> archs = transformed(given.archs, parse_arch);
    return deliver(run::verify_configs(load_configs(given), archs, cuda::DiskCache::standard()), given);
  }
  check_outputs_replaceable(given, {});
  for (const std::string& input : given.inputs) {
    if (!std::filesystem::exists(input)) throw InputError({input}, "there is no such file");
    if (!code::is_code(input))
      throw InputError({input},
                       "this is not CUDA source, PTX or a binary; verify configs by themselves, and with none of the "
                       "options for code");
  }
  if (!given.overrides.empty()) throw InputError("--set is for configs, and " + given.inputs.front() + " is code");
  return deliver(code::inspect_code(request), given);
}

int bundle_command(const Arguments& given) {
  // The name stands for the known answers, even where an earlier bundle of them has it.
  const bool is_self_test = given.inputs == std::vector<std::string>{"selftest"} && !given.target.empty();
  const run::BundleSources sources = run::read_bundle_sources(
      is_self_test ? shipped_known_answers(load_target(given.target)) : given.inputs, given.overrides, given.target);
  check_outputs_replaceable(given, sources.configs);
  const run::MadeBundle made = run::make_bundle(sources, given.output, given.force, cuda::DiskCache::standard());
  for (const std::filesystem::path& copy : made.kept)
    print_message("a file that may have been edited in the bundle is kept as " + copy.string());
  const int code = deliver(made.audit, given);
  const std::string copied = std::filesystem::canonical(given.output).filename();
  print_message(formatted("wrote {}; copy it to the board, and there: cacheprobe {} {}", given.output,
                          run::are_known_answers(sources.configs) ? "selftest" : "run", shell_quoted(copied)));
  if (std::ranges::any_of(sources.configs, [](const Config& config) { return config.kernel.has_value(); }))
    print_message("a kernel of your own is compiled on the board, which needs nvcc, ptxas and nvdisasm for that");
  return code;
}

int export_command(const Arguments& given) {
  const bool prints = given.output == "-";
  const std::string name =
      prints || is_stream(given.output) ? "probe.cu" : std::filesystem::path(given.output).filename();
  const run::LocalToolchain toolchain(cuda::DiskCache::standard());
  const Target target = planned_target(given);
  const experiment::Plan plan = run::compiled_plan(only_config(given), target, toolchain);
  const std::optional<std::size_t> point = given.point > 0 ? std::optional(given.point) : std::nullopt;
  const std::string text = with_digest(experiment::export_point(plan, point, name), OutputKind::program);
  if (prints) std::cout << text;
  if (!prints) deliver_source(text, given);
  return 0;
}

}  // namespace cacheprobe::app
