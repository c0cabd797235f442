#include "run/bundle/manifest.h"

#include <climits>
#include <nlohmann/json.hpp>
#include <set>
#include <system_error>

#include "core/support/digest.h"
#include "core/support/embedded.h"
#include "core/support/encoding.h"
#include "core/support/files.h"
#include "core/support/json_numbers.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "core/target/target_file.h"
#include "experiment/sweep/named_files.h"
#include "run/bundle/folder.h"

namespace cacheprobe::run {
namespace {

using Json = nlohmann::ordered_json;
using ParsedJson = nlohmann::json;  // The ordered kind takes quadratic time over an object of many keys.

Json audit_json(const KernelAudit& audit) {
  Json entry{{"verdict", name_of(audit.verdict)},
             {"reason", audit.reason},
             {"assembler", audit.stand_in},
             {"accesses", Json::array()}};
  for (const AccessAudit& access : audit.accesses) {
    entry["accesses"].push_back({{"ptx", access.ptx},
                                 {"sass", access.sass},
                                 {"verdict", name_of(access.verdict)},
                                 {"reason", access.reason},
                                 {"in_flight", access.in_flight},
                                 {"hint", access.hint}});
  }
  return entry;
}

Verdict verdict_in(const ParsedJson& entry) {
  return named<Verdict>(entry.at("verdict").get<std::string>()).value_or(Verdict::unchecked);
}

KernelAudit audit_in(const ParsedJson& entry) {
  KernelAudit audit{verdict_in(entry), entry.at("reason"), {}, entry.at("assembler")};
  for (const ParsedJson& access : entry.at("accesses")) {
    audit.accesses.push_back({access.at("ptx"), access.at("sass"), verdict_in(access), access.at("reason"),
                              whole_up_to(access.at("in_flight"), 1 << 24), access.at("hint")});
  }
  return audit;
}

std::string bundled_path(const ParsedJson& name) {
  const std::filesystem::path path = name.get<std::string>();
  if (path.empty() || path.is_absolute() || contains(path, ".."))
    throw InputError(formatted("`{}` is no path inside the bundle's folder", path.string()));
  return path;
}

Manifest manifest_in(const ParsedJson& root) {
  Manifest manifest{.device_code = root.at("device_code"),
                    .target = parse_target(root.at("target"), "target"),
                    .configs = {},
                    .support = bundled_path(root.at("support")),
                    .kernels = {}};
  if (root.at("configs").empty()) throw InputError("it has no config");
  if (root.at("configs").size() > most_bundled_configs)
    throw InputError(formatted("it has over {}", counted(most_bundled_configs, "config")));
  for (const ParsedJson& config : root.at("configs"))
    manifest.configs.push_back({bundled_path(config.at("file")), config.at("set")});
  for (const auto& kernel : root.at("kernels").items())
    manifest.kernels[kernel.key()] = {bundled_path(kernel.value().at("file")), audit_in(kernel.value().at("sass"))};
  if (root.contains("copied")) root["copied"].get_to(manifest.copied);
  return manifest;
}

// The JSON library copies and prints a value by recursion, so deep nesting would overflow the stack.
void check_manifest_depth(std::string_view text) {
  constexpr int most_levels = 32;
  int level = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == '[' || c == '{') ++level;
    if (c == ']' || c == '}') --level;
    if (level > most_levels) throw InputError(formatted("it is nested over {} deep", most_levels));
  }
}

void check_kernel_file(const std::filesystem::path& folder, const std::string& file) {
  check_inside_bundle(folder / file, folder);
  std::error_code missing;  // That costs only the points which need it.
  if (const std::uintmax_t bytes = std::filesystem::file_size(folder / file, missing);
      !missing && bytes > most_kernel_file_bytes) {
    throw InputError({(folder / file).string()},
                     formatted("the limit for a bundle's PTX file is {}", bytes_text(most_kernel_file_bytes)));
  }
}

}  // namespace

std::string device_code_digest() {
  std::string all;
  for (const EmbeddedFile& file : device_sources()) all += file.text;
  return digest(all);
}

std::string kernel_file(std::string ptx) { return "kernels/" + digest_of_lines(std::move(ptx)) + ".ptx"; }

std::string manifest_text(const Manifest& manifest) {
  Json root{{"schema", bundle_schema},
            {"tool", {{"version", CACHEPROBE_VERSION}}},
            {"device_code", manifest.device_code},
            {"target", target_file_text(manifest.target)},
            {"configs", Json::array()},
            {"copied", manifest.copied},
            {"support", manifest.support},
            {"kernels", Json::object()}};
  for (const Manifest::ConfigEntry& config : manifest.configs)
    root["configs"].push_back({{"file", config.file}, {"set", config.overrides}});
  for (const auto& [name, kernel] : manifest.kernels)
    root["kernels"][name] = {{"file", kernel.file}, {"sass", audit_json(kernel.audit)}};
  return root.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Manifest parse_manifest(std::string text, const std::string& origin) {
  const auto damaged = [&](const char* cause) {
    return InputError({origin}, formatted("it is damaged ({}); make the bundle again", cause));
  };
  try {
    text = as_utf8(std::move(text));
    check_manifest_depth(text);
    const ParsedJson root = ParsedJson::parse(text);
    if (const int schema = whole_up_to(root.at("schema"), INT_MAX); schema >= 1 && schema <= bundle_schema)
      return manifest_in(root);
  } catch (const Json::exception& error) {
    throw damaged(error.what());
  } catch (const InputError& error) {
    throw damaged(error.what());
  }
  throw InputError(
      {origin},
      formatted("this cacheprobe reads bundles up to schema {}; a later one needs a later cacheprobe", bundle_schema));
}

Manifest load_manifest(const std::filesystem::path& folder) try {
  check_plain_files(folder);
  Manifest manifest = parse_manifest(read_file(folder / manifest_name, most_manifest_bytes), folder / manifest_name);
  std::set<std::string> kernel_files{manifest.support};
  for (const auto& [name, kernel] : manifest.kernels) kernel_files.insert(kernel.file);
  for (const std::string& file : kernel_files) check_kernel_file(folder, file);
  return manifest;
} catch (const std::system_error& error) {
  throw InputError(formatted("{} is a folder, but no bundle: {}", folder.string(), error.what()));
}

std::vector<experiment::Config> configs_of(const Manifest& manifest, const std::filesystem::path& folder) {
  std::vector<experiment::Config> configs;
  for (const Manifest::ConfigEntry& entry : manifest.configs) {
    check_inside_bundle(folder / entry.file, folder);
    experiment::Config& config = configs.emplace_back(experiment::load_config(folder / entry.file));
    for (const std::filesystem::path& file : experiment::files_named_by(config)) check_inside_bundle(file, folder);
    for (const std::string& argument : entry.overrides) add_bundled_override(config, argument);
  }
  return configs;
}

void add_bundled_override(experiment::Config& config, const std::string& argument) {
  experiment::add_override(config, argument);
  experiment::Config overrides_alone;
  overrides_alone.overrides = config.overrides;
  if (!experiment::files_named_by(overrides_alone).empty())
    throw InputError(config.overrides.back().where, "name the file in the config, so that it can go in the bundle");
}

}  // namespace cacheprobe::run
