#include "core/target/target_file.h"

#include <array>
#include <bit>
#include <cmath>
#include <sstream>

#include "core/support/encoding.h"
#include "core/support/names.h"
#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "core/target/quantity.h"
#include "core/toml/reader.h"

namespace cacheprobe::inline core {
namespace {

struct WholeFigure {
  const char* name;
  std::uint64_t Target::*member;
  std::uint64_t least;
  std::uint64_t most;
  bool required;
};

struct RealFigure {
  const char* name;
  std::optional<double> Target::*member;
};

constexpr auto whole_figures = std::to_array<WholeFigure>({
    {"sms", &Target::sms, 1, 1024, true},
    {"threads_per_sm", &Target::threads_per_sm, 256, 8192, true},
    {"blocks_per_sm", &Target::blocks_per_sm, 1, 256, true},
    {"l1_bytes", &Target::l1_bytes, 4 * kib, 4096 * kib, true},
    {"l2_bytes", &Target::l2_bytes, 32 * kib, 1024 * mib, true},
    {"l2_partitions", &Target::l2_partitions, 1, 2, false},
    {"line_bytes", &Target::line_bytes, 32, 256, false},
    {"sector_bytes", &Target::sector_bytes, 32, 256, false},
    {"dram_fetch_bytes", &Target::dram_fetch_bytes, 32, 256, false},
});
constexpr auto real_figures = std::to_array<RealFigure>({
    {"clock_mhz", &Target::clock_mhz},
    {"l1_latency_cycles", &Target::l1_latency_cycles},
    {"l2_latency_cycles", &Target::l2_latency_cycles},
    {"dram_latency_cycles", &Target::dram_latency_cycles},
    {"l1_bandwidth_gbs", &Target::l1_bandwidth_gbs},
    {"l2_bandwidth_gbs", &Target::l2_bandwidth_gbs},
    {"dram_bandwidth_gbs", &Target::dram_bandwidth_gbs},
    {"dram_peak_gbs", &Target::dram_peak_gbs},
});
constexpr const char* usable_l1 = "usable_l1_bytes";

double read_number(const std::string& key, const Literal& literal, double least, double most) try {
  const double value = parse_quantity(literal.text, {}).value;
  if (value >= least && value <= most) return value;
  throw InputError(
      formatted("`{}` is out of range: it must be from {} to {}", literal.text, count_text(least), count_text(most)));
} catch (const InputError& error) {
  throw InputError(literal.where, formatted("{}: {}", key, error.what()));
}

std::uint64_t read_whole(const std::string& key, const Literal& literal, std::uint64_t least, std::uint64_t most) {
  const double value = read_number(key, literal, static_cast<double>(least), static_cast<double>(most));
  if (value != std::floor(value))
    throw InputError(literal.where, formatted("{}: `{}` is not a whole number", key, literal.text));
  return static_cast<std::uint64_t>(value);
}

void read_figure(const TomlReader& reader, const TomlEntry& entry, Target& target) {
  if (entry.key == usable_l1) {
    for (const TomlEntry& size : entries_of(reader.table(entry))) {
      const std::uint64_t percent = read_whole("the carve-out", {size.key, reader.at(*size.node)}, 0, 100);
      target.usable_l1_bytes[percent] = read_whole(entry.key, reader.literal(entry.key, *size.node), kib, 4096 * kib);
    }
    return;
  }
  const Literal literal = reader.literal(entry.key, *entry.node);
  for (const WholeFigure& figure : whole_figures) {
    if (entry.key == figure.name) target.*figure.member = read_whole(entry.key, literal, figure.least, figure.most);
  }
  for (const RealFigure& figure : real_figures) {
    if (entry.key == figure.name) target.*figure.member = read_number(entry.key, literal, 1, 1e9);
  }
}

void read_board(const TomlReader& reader, const toml::table& root, Target& target) {
  if (const toml::node* node = root.get("newest_ptx")) {
    const double version = read_number("newest_ptx", reader.literal("newest_ptx", *node), 3, 99);
    target.newest_ptx = static_cast<int>(std::lround(10 * version));
  }
  if (const toml::node* node = root.get("address_bits")) {
    const Literal bits = reader.literal("address_bits", *node);
    if (bits.text != "32" && bits.text != "64") throw InputError(bits.where, "address_bits: it must be 32 or 64");
    target.address_bits = bits.text == "32" ? 32 : 64;
  }
}

void check_consistent(const Target& target, const std::map<std::string, Location>& places, const Location& file) {
  const auto require = [&](bool holds, const char* key, const char* cause) {
    if (!holds) throw InputError(places.contains(key) ? places.at(key) : file, formatted("{}: {}", key, cause));
  };
  for (const WholeFigure& figure : whole_figures) {
    const bool needless = !target.has_caches() && std::string_view(figure.name).ends_with("_bytes");
    require(!figure.required || needless || places.contains(figure.name), figure.name,
            "it is missing; give it under [measured] or [documented]");
  }
  require(std::has_single_bit(target.line_bytes), "line_bytes", "it must be a power of two");
  require(std::has_single_bit(target.sector_bytes) && target.sector_bytes <= target.line_bytes, "sector_bytes",
          "it must be a power of two, and no more than a line");
  require(std::has_single_bit(target.dram_fetch_bytes) && target.dram_fetch_bytes >= target.sector_bytes,
          "dram_fetch_bytes", "it must be a power of two, and no less than a sector");
  for (const auto& [percent, bytes] : target.usable_l1_bytes)
    require(bytes <= target.l1_bytes, usable_l1, "it cannot be more than l1_bytes");
}

std::string size_literal(std::uint64_t bytes) {
  if (bytes % mib == 0) return formatted("\"{}MiB\"", bytes / mib);
  return bytes % kib == 0 ? formatted("\"{}KiB\"", bytes / kib) : std::to_string(bytes);
}

std::string figures_text(const Target& target, bool measured) {
  std::string text;
  const auto add = [&](const char* name, const std::string& value) {
    if (target.measured.contains(name) == measured) text += formatted("{} = {}\n", name, value);
  };
  for (const WholeFigure& figure : whole_figures) {
    const std::uint64_t value = target.*figure.member;
    add(figure.name, std::string_view(figure.name).ends_with("_bytes") ? size_literal(value) : std::to_string(value));
  }
  const auto size_text = [](const auto& size) { return formatted("{} = {}", size.first, size_literal(size.second)); };
  const std::vector<std::string> sizes = transformed(target.usable_l1_bytes, size_text);
  if (!sizes.empty()) add(usable_l1, "{ " + joined(sizes, ", ") + " }");
  for (const RealFigure& figure : real_figures) {
    if (const std::optional<double>& value = target.*figure.member) add(figure.name, formatted("{:.1f}", *value));
  }
  return text.empty() ? text : formatted("\n[{}]\n{}", measured ? "measured" : "documented", text);
}

}  // namespace

Target parse_target(const std::string& text, const std::string& origin) {
  const TomlReader reader(origin, true);
  const toml::table root = reader.parse(as_utf8(text, origin));
  reader.check_schema(root, target_schema);
  reader.check_keys(root, "in a target file",
                    {"schema", "name", "arch", "newest_ptx", "address_bits", "measured", "documented"});
  Target target;
  target.name = reader.text(root, "name", std::filesystem::path(origin).stem().string());
  try {
    target.arch = parse_arch(reader.text(root, "arch", ""));
  } catch (const InputError&) {
    throw InputError(root.contains("arch") ? reader.at(*root.get("arch")) : reader.at(root),
                     "give the architecture as arch = \"sm_90\"");
  }

  read_board(reader, root, target);

  std::vector<std::string> known = names_in(whole_figures);
  for (const RealFigure& figure : real_figures) known.emplace_back(figure.name);
  known.emplace_back(usable_l1);
  std::map<std::string, Location> places;
  for (const TomlEntry& section : entries_of(root)) {
    if (section.key != "measured" && section.key != "documented") continue;
    reader.check_keys(reader.table(section), formatted("in [{}]", section.key), known);
    for (const TomlEntry& entry : entries_of(reader.table(section))) {
      if (!places.emplace(entry.key, reader.at(*entry.node)).second)
        throw InputError(reader.at(*entry.node), formatted("{} is both measured and documented; keep one", entry.key));
      read_figure(reader, entry, target);
      if (section.key == "measured") target.measured.insert(entry.key);
    }
  }
  check_consistent(target, places, reader.at(root));
  return target;
}

std::string target_file_text(const Target& target) {
  std::ostringstream name;
  name << toml::toml_formatter(toml::value<std::string>(target.name), toml::format_flags::none);
  const std::string board_keys =
      formatted("newest_ptx = \"{}\"\naddress_bits = {}\n", ptx_version_text(target.newest_ptx), target.address_bits);
  return formatted("schema = {}\nname = {}\narch = \"{}\"\n", target_schema, name.str(), arch_name(target.arch)) +
         (target.is_board() ? board_keys : "") + figures_text(target, true) + figures_text(target, false);
}

}  // namespace cacheprobe::inline core
