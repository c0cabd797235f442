#include "config/config.h"

#include <toml++/toml.h>

#include <algorithm>
#include <system_error>

#include "config/keys.h"
#include "support/files.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

struct Entry {
  std::string key;
  const toml::node* node;
};

void sort_by_position(std::vector<Entry>& entries) {
  std::stable_sort(entries.begin(), entries.end(),
                   [](const Entry& a, const Entry& b) { return a.node->source().begin < b.node->source().begin; });
}

// toml++ keeps a table sorted by key, but sweeps nest in the order that they were typed.
std::vector<Entry> entries_of(const toml::table& table) {
  std::vector<Entry> entries;
  for (const auto& [key, node] : table) entries.push_back({std::string(key.str()), &node});
  sort_by_position(entries);
  return entries;
}

// Whether a table is a range or a pair of bounds, as opposed to the first part of a dotted key.
bool is_value(const toml::table& table) {
  constexpr std::array words{"from", "to", "step", "factor", "min", "max"};
  return table.empty() || std::any_of(words.begin(), words.end(), [&](const char* w) { return table.contains(w); });
}

std::vector<Entry> dotted_entries(const toml::table& table) {
  std::vector<Entry> entries = entries_of(table);
  for (std::size_t i = 0; i < entries.size();) {
    const toml::table* inner = entries[i].node->as_table();
    if (inner == nullptr || is_value(*inner) || entries[i].key == "when") {
      ++i;
      continue;
    }
    const std::string prefix = entries[i].key + ".";
    entries.erase(entries.begin() + static_cast<std::ptrdiff_t>(i));
    for (const Entry& entry : entries_of(*inner)) entries.push_back({prefix + entry.key, entry.node});
  }
  sort_by_position(entries);
  return entries;
}

// Turns TOML nodes into the config's plain values.
class Reader {
 public:
  Reader(std::string origin, bool has_lines) : origin_(std::move(origin)), has_lines_(has_lines) {}

  [[nodiscard]] toml::table parse(std::string_view text) const {
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      const std::vector<std::string> lines = split(text, '\n');
      const std::string& line = lines.at(std::clamp<std::size_t>(error.source().begin.line, 1, lines.size()) - 1);
      const bool unquoted = line.find('=') != std::string::npos && line.find('"') == std::string::npos;
      throw InputError(at(error.source()),
                       formatted("not valid TOML: {}{}", error.description(),
                                 unquoted ? R"( (words, sizes and percentages go in quotes: "cg", "16KiB"))" : ""));
    }
  }

  [[nodiscard]] Location at(const toml::source_region& source) const {
    return {origin_, has_lines_ ? static_cast<int>(source.begin.line) : 0};
  }
  [[nodiscard]] Location at(const toml::node& node) const { return at(node.source()); }

  void check_keys(const toml::table& table, std::string_view place, const std::vector<std::string>& known) const {
    for (const Entry& entry : entries_of(table)) {
      if (contains(known, entry.key)) continue;
      std::string fix = suggestion(entry.key, known);
      if (contains(names_in(launch_keys()), entry.key)) fix = "it belongs under [launch]";
      if (contains(names_in(stream_keys()), entry.key)) fix = "it belongs under a [[stream]]";
      throw InputError(at(*entry.node), formatted("unknown key `{}` {}: {}", entry.key, place, fix));
    }
  }

  [[nodiscard]] const toml::table& table(const Entry& entry) const {
    if (const toml::table* found = entry.node->as_table()) return *found;
    throw InputError(at(*entry.node),
                     formatted("`{0}` must be one table, written [{0}] or {0} = {{ ... }}", entry.key));
  }

  [[nodiscard]] std::vector<const toml::table*> tables(const toml::table& root, const char* key) const {
    std::vector<const toml::table*> found;
    const toml::node* node = root.get(key);
    if (node == nullptr) return found;
    if (!node->is_array_of_tables()) {
      throw InputError(at(*node), formatted("`{0}` can be given many times, so write its header as [[{0}]]", key));
    }
    for (const toml::node& element : *node->as_array()) found.push_back(element.as_table());
    return found;
  }

  [[nodiscard]] std::string text(const toml::table& table, const char* key, const std::string& otherwise) const {
    const toml::node* node = table.get(key);
    if (node == nullptr) return otherwise;
    if (!node->is_string()) throw InputError(at(*node), formatted("`{}` must be one string, in quotes", key));
    return node->as_string()->get();
  }

  [[nodiscard]] Literal literal(const std::string& key, const toml::node& node) const {
    if (const auto* string = node.as_string()) return {std::string(trimmed(string->get())), at(node)};
    if (const auto* integer = node.as_integer()) return {std::to_string(integer->get()), at(node)};
    if (const auto* real = node.as_floating_point()) return {formatted("{}", real->get()), at(node)};
    throw InputError(at(node), formatted("{}: expected a number or a string in quotes", key));
  }

  [[nodiscard]] std::vector<const toml::node*> one_or_list(const Entry& entry) const {
    const toml::array* list = entry.node->as_array();
    if (list == nullptr) return {entry.node};
    if (list->empty()) throw InputError(at(*list), formatted("{}: the list is empty; give it a value", entry.key));
    std::vector<const toml::node*> nodes;
    for (const toml::node& node : *list) nodes.push_back(&node);
    return nodes;
  }

  [[nodiscard]] Range range(const std::string& key, const toml::table& table) const {
    check_keys(table, "in a range", {"from", "to", "factor", "step"});
    const bool multiplies = table.contains("factor");
    if (!table.contains("from") || !table.contains("to") || multiplies == table.contains("step")) {
      throw InputError(at(table), formatted("{}: a range needs `from`, `to`, and either `factor` or `step`", key));
    }
    return {literal(key, *table.get("from")), literal(key, *table.get("to")),
            literal(key, *table.get(multiplies ? "factor" : "step")), multiplies};
  }

  [[nodiscard]] Setting setting(const Entry& entry) const {
    Setting result{entry.key, {}, at(*entry.node)};
    for (const toml::node* node : one_or_list(entry)) {
      if (const toml::table* inner = node->as_table()) {
        result.values.emplace_back(range(entry.key, *inner));
      } else {
        result.values.emplace_back(literal(entry.key, *node));
      }
    }
    return result;
  }

  [[nodiscard]] Constraint constraint(const Entry& entry) const {
    Constraint result{entry.key, {}, {}, {}, at(*entry.node)};
    const toml::table* bounds = entry.node->as_table();
    if (bounds == nullptr) {
      for (const toml::node* node : one_or_list(entry)) result.one_of.push_back(literal(entry.key, *node));
      return result;
    }
    check_keys(*bounds, "in bounds", {"min", "max"});
    if (bounds->empty()) throw InputError(result.where, formatted("{}: give `min`, `max` or both", entry.key));
    if (const toml::node* min = bounds->get("min")) result.min = literal(entry.key, *min);
    if (const toml::node* max = bounds->get("max")) result.max = literal(entry.key, *max);
    return result;
  }

 private:
  std::string origin_;
  bool has_lines_;
};

void check_stream_name(const Config& config, const std::string& name, const Location& where) {
  constexpr std::string_view allowed = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-";
  if (name.empty() || name.find_first_not_of(allowed) != std::string::npos) {
    throw InputError(where, formatted("the stream name `{}` must be letters, digits, `_` and `-`", name));
  }
  const std::vector<std::string> reserved{"launch", "measure", "case", "name",   "when", "sass", "target",
                                          "from",   "to",      "step", "factor", "min",  "max"};
  const bool names_a_phase = name.starts_with("phase") && name.find_first_not_of("0123456789", 5) == std::string::npos;
  if (contains(reserved, name) || names_a_phase) {
    throw InputError(where, formatted("`{}` has a meaning of its own; give the stream another name", name));
  }
  if (contains(names_in(config.streams), name)) {
    throw InputError(where, formatted("two streams are named `{}`; give each its own `name`", name));
  }
}

void read_streams_and_launch(const Reader& reader, const toml::table& root, Config& config) {
  std::vector<Entry> entries;
  if (const toml::node* node = root.get("launch")) {
    const toml::table& launch = reader.table({"launch", node});
    reader.check_keys(launch, "in [launch]", names_in(launch_keys()));
    for (const Entry& entry : entries_of(launch)) entries.push_back({"launch." + entry.key, entry.node});
  }
  std::vector<std::string> known = names_in(stream_keys());
  known.emplace_back("name");
  for (const toml::table* stream : reader.tables(root, "stream")) {
    const Location where = reader.at(*stream);
    if (config.streams.size() == most_streams) {
      throw InputError(where, formatted("a config can have {} streams at most", most_streams));
    }
    reader.check_keys(*stream, "in [[stream]]", known);
    const std::string name = reader.text(*stream, "name", {static_cast<char>('a' + config.streams.size())});
    check_stream_name(config, name, stream->contains("name") ? reader.at(*stream->get("name")) : where);
    config.streams.push_back({name, where});
    for (const Entry& entry : entries_of(*stream)) {
      if (entry.key != "name") entries.push_back({name + "." + entry.key, entry.node});
    }
  }
  if (config.streams.empty()) {
    throw InputError(reader.at(root), "there is nothing to measure; add a [[stream]] with size = \"16KiB\"");
  }
  sort_by_position(entries);
  for (const Entry& entry : entries) config.settings.push_back(reader.setting(entry));
}

Case read_case(const Reader& reader, const toml::table& table, const Config& config) {
  Case result{reader.text(table, "name", ""), {}};
  if (result.name.empty()) throw InputError(reader.at(table), "a [[case]] needs a `name`");
  if (contains(names_in(config.cases), result.name)) {
    throw InputError(reader.at(table), formatted("two cases are named `{}`; give each its own `name`", result.name));
  }
  for (const Entry& entry : dotted_entries(table)) {
    if (entry.key == "name") continue;
    check_key(config, entry.key, reader.at(*entry.node));
    result.settings.push_back(reader.setting(entry));
  }
  return result;
}

ExpectEntry read_expect(const Reader& reader, const toml::table& table, const Config& config) {
  ExpectEntry result{{}, {}, reader.at(table)};
  for (const Entry& entry : dotted_entries(table)) {
    if (entry.key != "when") {
      result.checks.push_back(reader.constraint(entry));
      continue;
    }
    for (const Entry& condition : dotted_entries(reader.table(entry))) {
      if (condition.key != "case") check_key(config, condition.key, reader.at(*condition.node));
      result.when.push_back(reader.constraint(condition));
    }
  }
  if (result.checks.empty()) {
    throw InputError(result.where,
                     "this [[expect]] checks nothing; add a metric, as in l1_hit_rate = { min = \"90%\" }");
  }
  return result;
}

void read_measure(const Reader& reader, const toml::table& measure, Config& config) {
  reader.check_keys(measure, "in [measure]", {"counters"});
  const toml::node* counters = measure.get("counters");
  if (counters == nullptr || (counters->is_array() && counters->as_array()->empty())) return;
  for (const toml::node* node : reader.one_or_list({"counters", counters})) {
    config.counters.push_back(reader.literal("counters", *node));
  }
}

}  // namespace

Config parse_config(std::string text, const std::filesystem::path& origin) {
  if (text.find('\0') != std::string::npos) {
    throw InputError({origin.string(), 1}, "the file is UTF-16 or binary; save it as UTF-8");
  }
  const Reader reader(origin.string(), true);
  const toml::table root = reader.parse(text);
  if (const toml::node* schema = root.get("schema");
      schema != nullptr && schema->value_exact<std::int64_t>() != config_schema) {
    throw InputError(reader.at(*schema), formatted("this cacheprobe reads configs of schema = {}; a later schema needs "
                                                   "a later cacheprobe",
                                                   config_schema));
  }
  reader.check_keys(root, "at the top level",
                    {"schema", "name", "description", "launch", "stream", "case", "expect", "measure"});
  Config config;
  config.text = std::move(text);
  config.name = reader.text(root, "name", origin.stem().string());
  config.description = trimmed(reader.text(root, "description", ""));
  read_streams_and_launch(reader, root, config);
  for (const toml::table* table : reader.tables(root, "case"))
    config.cases.push_back(read_case(reader, *table, config));
  for (const toml::table* table : reader.tables(root, "expect")) {
    config.expects.push_back(read_expect(reader, *table, config));
  }
  if (const toml::node* measure = root.get("measure")) read_measure(reader, reader.table({"measure", measure}), config);
  return config;
}

Config load_config(const std::filesystem::path& path) {
  try {
    return parse_config(read_file(path, most_config_bytes), path);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::file_too_large) throw InputError({path.string()}, "a config can be 1 MiB at most");
    throw InputError(error.what());
  }
}

void add_override(Config& config, const std::string& argument) {
  const Location where{"--set " + argument};
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos) throw InputError(where, "expected KEY=VALUE, as in --set a.size=1MiB,2MiB");
  Setting setting{std::string(trimmed(argument.substr(0, equals))), {}, where};
  if (setting.key != "case" && setting.key != "measure.counters") check_key(config, setting.key, where);

  const std::string value(trimmed(argument.substr(equals + 1)));
  if (value.find_first_of("[{\"'") == 0) {
    const Reader reader(where.origin, false);
    const toml::table root = reader.parse("value = " + value);
    setting = reader.setting({setting.key, root.get("value")});
  } else {
    for (const std::string& piece : split(value, ',')) {
      if (piece.empty()) throw InputError(where, "a value is empty");
      setting.values.emplace_back(Literal{piece, where});
    }
  }

  if (setting.key == "case" || setting.key == "measure.counters") {
    const auto is_range = [](const auto& item) { return std::holds_alternative<Range>(item); };
    if (std::any_of(setting.values.begin(), setting.values.end(), is_range)) {
      throw InputError(where, "expected names, not a range");
    }
  }
  if (setting.key == "measure.counters") {
    for (const auto& item : setting.values) config.counters.push_back(std::get<Literal>(item));
    return;
  }
  std::erase_if(config.overrides, [&](const Setting& earlier) { return earlier.key == setting.key; });
  config.overrides.push_back(std::move(setting));
}

}  // namespace cacheprobe
