#include "experiment/sweep/resolve.h"

#include <set>

#include "core/support/number_text.h"
#include "core/support/suggestion.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "experiment/streams/bulk_copies.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

std::uint64_t covering_blocks(std::uint64_t accesses, std::uint64_t threads, std::uint64_t in_flight) {
  return (accesses + threads * in_flight - 1) / (threads * in_flight);
}

// Works keys out on demand, since defaults and "=key" values depend on other keys in no fixed order.
// NOLINTBEGIN(misc-no-recursion): `resolving_` bounds the depth by the number of keys.
class Resolver {
 public:
  // "fill" stands for `blocks_per_sm` on each SM or, without it, for as many as their threads allow.
  Resolver(const Config& config, const Choices& choices, const Target& target, NamedFiles& files,
           std::optional<std::uint64_t> blocks_per_sm)
      : config_(config), choices_(choices), target_(target), files_(files), blocks_per_sm_(blocks_per_sm) {}

  // The typed value, or the default. launch.blocks can still be "fill" or "cover" here, unlike in final_value().
  const Value& value(const std::string& key) {
    if (const Value* known = find_mapped(values_, key)) return *known;
    if (!resolving_.insert(key).second) throw InputError(where(key), formatted("{} depends on itself", key));
    Value result = choices_.contains(key) ? typed_value(key, *choices_.at(key)) : default_value(key);
    resolving_.erase(key);
    return values_.emplace(key, std::move(result)).first->second;
  }

  Value final_value(const std::string& key) {
    if (key != "launch.blocks" || std::holds_alternative<std::uint64_t>(value(key))) return value(key);
    if (!covers())
      return in_whole_groups(target_.sms * blocks_per_sm_.value_or(most_blocks_on_an_sm()), block_multiple());
    std::uint64_t longest = 0;
    for (const StreamEntry& stream : config_.streams) longest = std::max(longest, number(stream.name + ".accesses"));
    return covering_blocks(longest, number("launch.threads"), number("launch.in_flight"));
  }

  std::uint64_t number(const std::string& key) { return std::get<std::uint64_t>(final_value(key)); }
  double real(const std::string& key) { return std::get<double>(value(key)); }
  const std::string& word(const std::string& key) { return std::get<std::string>(value(key)); }
  bool covers() { return value("launch.blocks") == Value("cover"); }

  template <class Enum>
  Enum choice(const std::string& key) {
    return named<Enum>(word(key)).value();
  }

  // The key's own spelling if it has one, which for a policy can say more than the canonical name.
  std::string spelling(const std::string& key) {
    const auto chosen = choices_.find(key);
    return chosen == choices_.end() || chosen->second->text.starts_with('=') ? word(key) : chosen->second->text;
  }

  // Null unless the stream has that pattern.
  std::shared_ptr<const IndexTable> indices(const std::string& stream) {
    if (choice<Pattern>(stream + ".pattern") != Pattern::indices) return nullptr;
    const std::string key = stream + ".file";
    if (word(key).empty())
      throw InputError(where(key), formatted("stream `{}` has no indices; add file = \"indices.txt\"", stream));
    return files_.indices({word(key), where(key)});
  }

  // The bytes of one access.
  std::uint64_t width(const std::string& stream) {
    if (operation(choice<Op>(stream + ".op")).span == Span::line) return ptx::line_bytes;
    return static_cast<std::uint64_t>(parse_data_type(word(stream + ".type")).bytes());
  }

  bool is_matrix(const std::string& stream) { return choice<Pattern>(stream + ".pattern") == matrix_pattern; }

  // Without the grid, whose size follows from this.
  MatrixShape tiles(const std::string& stream) {
    const MatrixShape shape{.pitch = number(stream + ".pitch"),
                            .tile_width = number(stream + ".tile_width"),
                            .tile_rows = number(stream + ".tile_rows"),
                            .walk = choice<TileWalk>(stream + ".walk")};
    const auto refuse = [&](const char* key, const std::string& cause) {
      throw InputError(where(stream + key), formatted("{}{}: {}", stream, key, cause));
    };
    if (shape.pitch == 0) refuse(".pitch", "a matrix needs the bytes from one row to the next; add pitch = \"4KiB\"");
    if (shape.tiles_across() == 0)
      refuse(".tile_width", formatted("a tile is wider than the pitch of {} bytes; lower it", shape.pitch));
    if (const std::uint64_t size = number(stream + ".size"); shape.tiles_down(size) == 0)
      refuse(".tile_rows", formatted("the matrix has {}, and a tile has {}; lower it",
                                     counted(size / shape.pitch, "row"), shape.tile_rows));
    return shape;
  }

  // The stream whose memory this one uses, at the end of any chain of `buffer` keys.
  std::size_t owner_of(const std::string& stream) {
    const std::vector<std::string> names = names_in(config_.streams);
    std::string name = stream;
    for (std::size_t hops = 0; hops < names.size(); ++hops) {
      const std::string key = name + ".buffer";
      const auto found = std::find(names.begin(), names.end(), word(key));
      if (found == names.end()) {
        throw InputError(where(key),
                         formatted("{}: no stream is named `{}`: {}", key, word(key), suggestion(word(key), names)));
      }
      if (*found == name) return static_cast<std::size_t>(found - names.begin());
      name = *found;
    }
    throw InputError(where(stream + ".buffer"),
                     stream + ".buffer: the streams name each other; one must have a buffer of its own");
  }

  // The line that set the key, or else the header of its stream.
  [[nodiscard]] Location where(const std::string& key) const {
    if (const auto chosen = choices_.find(key); chosen != choices_.end()) return chosen->second->where;
    for (const StreamEntry& stream : config_.streams) {
      if (key.starts_with(stream.name + ".")) return stream.where;
    }
    return config_.streams.front().where;
  }

 private:
  std::uint64_t most_blocks_on_an_sm() {
    return Launch{.threads = number("launch.threads")}.most_blocks_on_an_sm(target_);
  }

  std::uint64_t block_multiple() {
    std::uint64_t multiple = any_matrix() ? number("launch.columns") : 1;
    for (const StreamEntry& stream : config_.streams)
      multiple = common_multiple(multiple, number(stream.name + ".share"));
    return multiple;
  }

  bool any_matrix() {
    return std::any_of(config_.streams.begin(), config_.streams.end(),
                       [&](const StreamEntry& stream) { return is_matrix(stream.name); });
  }

  // The grid has a column for each column of tiles that blocks stay in, and likewise a row.
  std::uint64_t grid_side(bool of_columns) {
    std::uint64_t side = 1;
    for (const StreamEntry& stream : config_.streams) {
      if (!is_matrix(stream.name)) continue;
      const MatrixShape shape = tiles(stream.name);
      if (shape.walk == (of_columns ? TileWalk::across : TileWalk::down)) continue;
      side = std::max(side, of_columns ? shape.tiles_across() : shape.tiles_down(number(stream.name + ".size")));
    }
    return side;
  }

  // A default that is worked out is held to its key's range, as a typed value is.
  Value checked(const std::string& key, double count) {
    return parse_value(config_, key, {formatted("{:.0f}", count), where(key)}, target_);
  }

  // Each block goes once through its tiles, in whole steps.
  Value matrix_accesses(const std::string& stream) {
    const MatrixShape shape = tiles(stream);
    std::uint64_t walked = shape.walk == TileWalk::across ? shape.tiles_across() : 1;
    if (shape.walk == TileWalk::down) walked = shape.tiles_down(number(stream + ".size"));
    const std::uint64_t elements =
        std::max<std::uint64_t>(1, walked * shape.tile_rows * shape.tile_width / width(stream));
    const std::uint64_t threads = number("launch.threads");
    const std::uint64_t of_a_block = (elements + threads - 1) / threads * threads;
    return checked(stream + ".accesses",
                   static_cast<double>(of_a_block) * static_cast<double>(number("launch.blocks")));
  }

  Value typed_value(const std::string& key, const Literal& literal) {
    if (!literal.text.starts_with('=')) return parse_value(config_, key, literal, target_);
    const std::string followed(trimmed(literal.text.substr(1)));
    check_key(config_, followed, literal.where);
    return parse_value(config_, key, {literal_text(final_value(followed)), literal.where}, target_);
  }

  bool chases(const std::string& stream) { return choice<Pattern>(stream + ".pattern") == Pattern::chase; }

  bool any_chase() {
    return std::any_of(config_.streams.begin(), config_.streams.end(),
                       [&](const StreamEntry& stream) { return chases(stream.name); });
  }

  Value default_value(const std::string& key) {
    constexpr std::uint64_t zero = 0;
    constexpr std::uint64_t one = 1;
    static const std::map<std::string, Value> fixed{
        {"warmup", zero},
        {"scope", "grid"},
        {"cache", "cold"},
        {"sink", "value"},
        {"op", "load"},
        {"policy", "default"},
        {"addressing", "global"},
        {"order", "row"},
        {"offset", zero},
        {"pattern", "linear"},
        {"seed", one},
        {"l2_fetch", "default"},
        {"l1_opt_in", "false"},
        {"skew", 1.0},
        {"file", ""},
        {"fraction", 1.0},
        {"persist", 0.0},
        {"phase", one},
        {"pitch", zero},
        {"tile_width", 128 * one},
        {"tile_rows", 64 * one},
        {"walk", "across"},
        {"group", 8 * one},
        {"share", one},
        {"every", one},
        {"wrap", "true"},
    };
    const std::string owner = key.substr(0, key.find('.'));
    const std::string name = key.substr(owner.size() + 1);
    if (const Value* constant = find_mapped(fixed, name)) return *constant;
    if (owner != "launch") return stream_default(owner, name);
    if (name == "columns") return checked(key, static_cast<double>(grid_side(true)));
    if (name == "blocks" && any_matrix())
      return checked(key, static_cast<double>(number("launch.columns")) * static_cast<double>(grid_side(false)));
    if (name == "blocks") return any_chase() ? Value(one) : Value("fill");
    if (name == "threads") return any_chase() ? one : 256;
    if (name == "carveout") return least_carveout();
    if (name == "in_flight") return covers() ? one : 4;
    return one;
  }

  Value stream_default(const std::string& stream, const std::string& name) {
    const auto own = [&](const char* key) { return number(stream + "." + key); };
    if (name == "buffer") return stream;
    if (name == "passes") return phase_passes(own("phase"));
    if (name == "type") return operation(choice<Op>(stream + ".op")).uses_tma() ? "v4.u32" : "u32";
    if (name == "stride") return chases(stream) ? 128 : width(stream);
    if (name == "record") return own("stride");
    if (name == "window") return own("size");
    if (name.ends_with("_stride")) return tile_stride(stream, name == "step_stride");
    const std::shared_ptr<const IndexTable> table = indices(stream);
    if (name == "accesses" && is_matrix(stream)) return matrix_accesses(stream);
    if (name == "accesses" && !table) return own("size") / own("stride");
    if (name == "accesses") {
      const std::uint64_t gathered = std::max<std::uint64_t>(1, own("record") / own("stride"));
      return checked(stream + ".accesses", static_cast<double>(table->entries.size()) * static_cast<double>(gathered));
    }

    const std::string& owner = config_.streams[owner_of(stream)].name;
    if (owner != stream) return value(owner + "." + name);
    if (name == "memory") return "device";
    if (!table)
      throw InputError(where(stream + ".size"), formatted("stream `{}` has no size; add size = \"16KiB\"", stream));
    const double bytes = (table->largest + 1.0) * static_cast<double>(own("record"));
    return parse_value(config_, stream + ".size", {formatted("{:.0f}", bytes), where(stream + ".file")}, target_);
  }

  // The least carveout that fits the copies of all blocks of an SM. With 0 the driver leaves shared memory for only one
  // block, so a cp.async would run one block on an SM where a load runs many.
  std::uint64_t least_carveout() {
    std::map<std::uint64_t, std::uint64_t> widths;  // For each phase, the bytes that a thread copies in a step.
    std::uint64_t widest = 0;
    std::uint64_t barriers = 0;
    for (const StreamEntry& stream : config_.streams) {
      const Operation& does = operation(choice<Op>(stream.name + ".op"));
      if (!does.fills_shared()) continue;
      widest = std::max(widest, widths[number(stream.name + ".phase")] += width(stream.name));
      barriers += barrier_bytes(does);
    }
    if (widest == 0 || !target_.has_caches()) return 0;
    const Launch launch{.blocks = number("launch.blocks"),
                        .threads = number("launch.threads"),
                        .resident_blocks = most_blocks_on_an_sm()};
    const std::uint64_t blocks = launch.blocks_on_busiest_sm(target_);
    const std::uint64_t bytes = blocks * (launch.warps() * ptx::warp_size * number("launch.in_flight") * widest +
                                          barriers + driver_shared_bytes);
    // The percentage is of the most shared memory, which is about seven eighths of the whole.
    return blocks == 1 ? 0 : std::min<std::uint64_t>(100, 100 * bytes / (target_.l1_bytes / 8 * 7) + 1);
  }

  // Streams that walk together follow the first of them that has passes of its own.
  std::uint64_t phase_passes(std::uint64_t phase) {
    for (const StreamEntry& other : config_.streams) {
      const std::string key = other.name + ".passes";
      if (choices_.contains(key) && number(other.name + ".phase") == phase) return number(key);
    }
    return number("launch.passes");
  }

  // By default, the tiles follow one another as a linear stream's accesses do.
  std::uint64_t tile_stride(const std::string& stream, bool of_step) {
    const bool one_scope = choice<Scope>("launch.scope") == Scope::grid;
    if (choice<Pattern>(stream + ".pattern") != Pattern::tiled || (!one_scope && !of_step)) return 0;
    const std::uint64_t blocks = of_step && one_scope ? number("launch.blocks") / number(stream + ".share") : 1;
    const std::uint64_t threads = number("launch.threads") * blocks;
    const std::uint64_t stride = number(stream + ".stride");
    const std::uint64_t most = find_key("a.step_stride")->most;
    if (threads <= most / stride) return threads * stride;
    throw InputError(
        where(stream + ".stride"),
        formatted("the tiles of stream `{}` would be over 1 TiB apart; set its block_stride and step_stride", stream));
  }

  const Config& config_;
  const Choices& choices_;
  const Target& target_;
  NamedFiles& files_;
  std::optional<std::uint64_t> blocks_per_sm_;
  std::map<std::string, Value> values_;
  std::set<std::string> resolving_;
};
// NOLINTEND(misc-no-recursion)

Stream resolve_stream(Resolver& resolver, const std::string& name, std::size_t index) {
  const auto number = [&](const char* key) { return resolver.number(name + "." + key); };
  resolver.value(name + ".policy");  // Reports a bad policy with its line.
  const Access access{.op = resolver.choice<Op>(name + ".op"),
                      .addressing = resolver.choice<Addressing>(name + ".addressing"),
                      .policy = parse_policy(resolver.spelling(name + ".policy")),
                      .type = parse_data_type(resolver.word(name + ".type")),
                      .fraction = resolver.real(name + ".fraction")};
  Addresses addresses{.pattern = resolver.choice<Pattern>(name + ".pattern"),
                      .size = number("size"),
                      .stride = number("stride"),
                      .offset = number("offset"),
                      .accesses = number("accesses"),
                      .record = number("record"),
                      .window = number("window"),
                      .seed = number("seed"),
                      .width = resolver.width(name),
                      .block_stride = number("block_stride"),
                      .step_stride = number("step_stride"),
                      .skew = resolver.real(name + ".skew"),
                      .indices = resolver.indices(name)};
  if (resolver.is_matrix(name)) {
    addresses.matrix = resolver.tiles(name);
    addresses.matrix.grid_columns = resolver.number("launch.columns");
    addresses.matrix.order = resolver.choice<BlockOrder>("launch.order");
    addresses.matrix.group_rows = resolver.number("launch.group");
  }
  addresses.by_texture = access.op == Op::tex;
  if (access.does().uses_tma()) addresses.run = longest_run(addresses);
  return {.name = name,
          .access = access,
          .addresses = addresses,
          .index = index,
          .buffer = resolver.owner_of(name),
          .memory = resolver.choice<Memory>(name + ".memory"),
          .phase = number("phase"),
          .passes = number("passes"),
          .persist = resolver.real(name + ".persist"),
          .share = number("share"),
          .every = number("every"),
          .wraps = resolver.word(name + ".wrap") == "true"};
}

Point resolve_with(const Config& config, const Choices& choices, NamedFiles& files,
                   std::optional<std::uint64_t> blocks_per_sm) {
  Point point;
  point.target = files.target(*choices.at("target"));
  Resolver resolver(config, choices, *point.target, files, blocks_per_sm);
  point.local = resolver.word("target") == local_target_name;
  for (const StreamEntry& stream : config.streams)
    point.streams.push_back(resolve_stream(resolver, stream.name, point.streams.size()));
  const auto* l2_fetch = std::get_if<std::uint64_t>(&resolver.value("launch.l2_fetch"));
  point.launch = {.blocks = resolver.number("launch.blocks"),
                  .threads = resolver.number("launch.threads"),
                  .passes = resolver.number("launch.passes"),
                  .warmup = resolver.number("launch.warmup"),
                  .in_flight = resolver.number("launch.in_flight"),
                  .scope = resolver.choice<Scope>("launch.scope"),
                  .cache = resolver.choice<CacheState>("launch.cache"),
                  .sink = resolver.choice<Sink>("launch.sink"),
                  .covers = resolver.covers(),
                  .carveout = resolver.number("launch.carveout"),
                  .l2_fetch = l2_fetch != nullptr ? *l2_fetch : 0,
                  .l1_opt_in = resolver.word("launch.l1_opt_in") == "true",
                  .fills = resolver.value("launch.blocks") == Value("fill")};
  for (Stream& stream : point.streams)
    stream.access.may_use_l1 = point.launch.l1_opt_in || !point.target->l1_needs_opt_in();
  check_point(point, [&](const std::string& key) { return resolver.where(key); });
  const std::vector<std::string> keys = dotted_keys(config);
  // Parameters are most of a large sweep's memory, so reserve exactly: the keys, launch.fills and the case.
  point.params.reserve(keys.size() + 2);
  for (const std::string& key : keys) {
    point.params.emplace_back(key, resolver.final_value(key));
    if (key == "launch.blocks") point.params.emplace_back(fills_param, point.launch.fills ? "true" : "false");
  }
  return point;
}

}  // namespace

// Other keys can follow the block count, and the kernel can follow those. So "fill" starts with the most blocks that
// there could be, and comes down until all of them are resident.
Point resolve_point(const Config& config, const Choices& choices, NamedFiles& files, const RegistersOf& registers_of) {
  for (std::optional<std::uint64_t> blocks_per_sm;;) {
    Point point = resolve_with(config, choices, files, blocks_per_sm);
    Launch& launch = point.launch;
    launch.resident_blocks = resident_blocks(point, registers_of ? registers_of(point) : std::nullopt);
    if (!launch.fills || launch.blocks_in_a_wave(*point.target) == launch.blocks) return point;
    blocks_per_sm = launch.resident_blocks;
  }
}

std::uint64_t named_block_count(const std::string& word, const Point& point) {
  const Launch& launch = point.launch;
  if (word == "fill") return launch.fills ? launch.blocks : point.target->sms * launch.resident_blocks;
  std::uint64_t longest = 0;
  for (const Stream& stream : point.streams) longest = std::max(longest, stream.addresses.accesses);
  return covering_blocks(longest, point.launch.threads, point.launch.in_flight);
}

}  // namespace cacheprobe::experiment
