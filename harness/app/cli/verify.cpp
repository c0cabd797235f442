#include "app/cli/commands.h"
#include "app/cli/config_inputs.h"
#include "app/cli/output_checks.h"
#include "app/cli/outputs.h"
#include "code/audit/inspect.h"
#include "code/inputs/inputs.h"
#include "core/support/suggestion.h"
#include "core/support/text.h"
#include "run/pipeline/run.h"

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
  for (const std::string& word : given.allowed) {
    const std::optional<Verdict> verdict = named<Verdict>(lowercase(word));
    if (!verdict || *verdict == Verdict::unchecked)
      throw InputError(
          formatted("--allow: `{}`: {}", word,
                    suggestion(word, {"modifier_lost", "hoisted", "merged", "narrowed", "removed", "invalid_hint"})));
    request.allowed.push_back(*verdict);
  }
  return request;
}

}  // namespace

int verify_command(const Arguments& given) {
  const code::InspectRequest request = inspect_request(given);
  const bool has_options_for_code = !request.kernels.empty() || !request.required.empty() ||
                                    !request.forbidden.empty() || !request.allowed.empty() ||
                                    !request.nvcc_flags.empty();
  if (!has_options_for_code && std::none_of(given.inputs.begin(), given.inputs.end(), code::is_code)) {
    std::vector<int> archs;
    for (const std::string& arch : given.archs) archs.push_back(parse_arch(arch));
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

}  // namespace cacheprobe::app
