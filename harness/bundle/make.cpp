#include "bundle/make.h"

#include <deque>
#include <set>

#include "bundle/cross_toolchain.h"
#include "bundle/manifest.h"
#include "bundle/writer.h"
#include "latency/shape.h"
#include "pipeline/kernel_set.h"
#include "pipeline/run.h"
#include "pipeline/verdicts.h"
#include "plan/named_files.h"
#include "support/files.h"
#include "support/text.h"
#include "target/catalogue.h"

namespace cacheprobe {
namespace {

namespace fs = std::filesystem;

struct ConfigSource {
  fs::path file;
  Config config;
  std::vector<std::string> overrides;
};

struct Inputs {
  std::vector<ConfigSource> sources;
  Target board;
};

Inputs read_inputs(const BundleRequest& request) {
  std::vector<ConfigSource> sources;
  std::optional<Target> board;
  if (!request.target.empty()) board = load_target(request.target);
  for (const fs::path& input : request.inputs) {
    if (!fs::is_directory(input)) {
      sources.push_back({.file = input, .config = load_config(input), .overrides = {}});
      continue;
    }
    const Manifest older = load_manifest(input);
    std::vector<Config> configs = configs_of(older, input);
    for (std::size_t i = 0; i < configs.size(); ++i) {
      const Manifest::ConfigEntry& entry = older.configs[i];
      sources.push_back({.file = input / entry.file, .config = std::move(configs[i]), .overrides = entry.overrides});
    }
    if (!board) board = older.target;
  }
  if (sources.size() > most_bundled_configs)
    throw InputError(formatted("a bundle holds {} at most", counted(most_bundled_configs, "config")));
  for (ConfigSource& source : sources) {
    for (const std::string& argument : request.overrides) {
      add_bundled_override(source.config, argument);
      source.overrides.push_back(argument);
    }
  }
  if (board && board->is_board()) return {sources, *board};
  std::vector<std::string> boards;
  for (const auto& [name, target] : known_targets()) {
    if (target.is_board()) boards.push_back(name);
  }
  throw InputError(
      formatted("--target must name a board ({}), or a target file that has newest_ptx", joined(boards, ", ")));
}

// The path is from the config's folder.
void check_under_config(const fs::path& path, const ConfigSource& source) {
  if (path.is_relative() && *path.begin() != "..") return;
  throw InputError(
      {source.file.string()},
      formatted("a bundle takes only files in or under the config's folder, and {} is not", path.string()));
}

// The files that a config names go beside it, so that its text can stay as it is.
void add_named_files(const Plan& plan, const ConfigSource& source, const fs::path& home, BundleWriter& writer) {
  // A bundle that names a file outside it is refused on the board, even if no point uses that file.
  for (const fs::path& file : files_named_by(source.config)) {
    const fs::path path = file.lexically_normal().lexically_proximate(source.file.parent_path().lexically_normal());
    check_under_config(path, source);
  }
  std::set<fs::path> paths;
  for (const PlannedPoint& planned : plan.points) {
    for (const auto& [key, value] : planned.point.params) {
      const std::string name = literal_text(value);
      const bool is_file =
          key == "target" ? name.find_first_of("/.") != std::string::npos : key.ends_with(".file") && !name.empty();
      if (!is_file) continue;
      const fs::path path = fs::path(name).lexically_normal();
      check_under_config(path, source);
      paths.insert(path);
    }
  }
  for (const fs::path& path : paths) {
    const fs::path original = source.file.parent_path() / path;
    writer.add_copy(home / path, read_file(original), original);
  }
}

void add_kernels(const KernelSet& kernels, Manifest& manifest, BundleWriter& writer) {
  for (const Kernel* kernel : kernels.kernels()) {
    const KernelSet::Entry& entry = kernels.of(*kernel);
    if (!entry.program->error.empty()) throw CompileError(entry.program->error);
    const std::string file = kernel_file(entry.program->binary.ptx);
    writer.add_ptx(file, entry.program->binary.ptx);
    manifest.kernels[kernel->name] = {file, entry.audit};
  }
}

}  // namespace

MadeBundle make_bundle(const BundleRequest& request, const DiskCache& cache) {
  const auto [sources, board] = read_inputs(request);
  BundleWriter writer(request.folder, request.force);
  Manifest manifest{device_code_digest(), board, {}, "kernels/support.ptx", {}};
  std::vector<Plan> plans;
  for (const ConfigSource& source : sources) {
    const fs::path home = fs::path("configs") / std::to_string(plans.size() + 1);
    add_named_files(plans.emplace_back(make_plan(source.config, board)), source, home, writer);
    manifest.configs.push_back({home / source.file.filename(), source.overrides});
    writer.add_copy(manifest.configs.back().file, source.config.text, source.file);
    std::erase_if(plans.back().points, [](const PlannedPoint& planned) { return !planned.point.local; });
    if (plans.back().points.empty())
      throw InputError({source.file.string()}, "every point names a target of its own, so none would run on the board");
  }
  writer.check_copies();

  std::deque<CalibrationPoints> calibrations;
  std::vector<const Point*> timed;
  for (const Point* point : points_of(plans)) {
    if (!point->loads() || !unsupported_reason(*point, board.arch).empty()) continue;
    timed.push_back(point);
    for (const Stream& stream : point->streams) {
      if (!stream.loads()) continue;
      const CalibrationPoints& known = calibrations.emplace_back(calibration_points(stream, *point));
      timed.insert(timed.end(), {&known.l1, &known.beyond_l1});
    }
  }
  const CrossToolchain toolchain(board, cache);
  KernelSet kernels(points_of(plans));
  KernelSet twins(timed, true);
  for (KernelSet* set : {&kernels, &twins}) {
    set->compile(toolchain);
    set->audit(toolchain);
    add_kernels(*set, manifest, writer);
  }
  writer.add_ptx(manifest.support, toolchain.support_module(board.arch));
  MadeBundle made{.audit = {}, .kept = writer.write(std::move(manifest))};
  made.audit.conditions.cuda_version = toolchain.version();
  judge_audits(plans, kernels, made.audit);
  return made;
}

}  // namespace cacheprobe
