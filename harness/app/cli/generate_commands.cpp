// The commands that turn configs into files for use elsewhere.
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/config_inputs.h"
#include "app/cli/output_checks.h"
#include "app/cli/output_kinds.h"
#include "app/cli/outputs.h"
#include "core/support/paths.h"
#include "core/support/printable.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "experiment/streams/export/export.h"
#include "run/bundle/make.h"
#include "run/pipeline/planning.h"

namespace cacheprobe::app {

int bundle_command(const Arguments& given) {
  const run::BundleSources sources = run::read_bundle_sources(given.inputs, given.overrides, given.target);
  check_outputs_replaceable(given, sources.configs);
  const run::MadeBundle made = run::make_bundle(sources, given.output, given.force, cuda::DiskCache::standard());
  for (const std::filesystem::path& copy : made.kept)
    print_message("a file that may have been edited in the bundle is kept as " + copy.string());
  const int code = deliver(made.audit, given);
  print_message(formatted("wrote {}; on the board: cacheprobe run {}", given.output, shell_quoted(given.output)));
  return code;
}

int export_command(const Arguments& given) {
  const std::optional<int> arch = given.parsed_arch();
  const bool prints = given.output == "-";
  const std::string name =
      prints || is_stream(given.output) ? "probe.cu" : std::filesystem::path(given.output).filename();
  const experiment::Plan plan =
      run::compiled_plan(only_config(given), arch ? reference_target(*arch) : run::local_target(),
                         run::LocalToolchain(cuda::DiskCache::standard()));
  const std::optional<std::size_t> point = given.point > 0 ? std::optional(given.point) : std::nullopt;
  const std::string text = with_digest(experiment::export_point(plan, point, name), OutputKind::program);
  if (prints) std::cout << text;
  if (!prints) deliver_source(text, given);
  return 0;
}

}  // namespace cacheprobe::app
