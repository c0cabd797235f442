#include "plan/resolve.h"

#include <set>

#include "support/text.h"

namespace cacheprobe {
namespace {

std::uint64_t filling_blocks(std::uint64_t threads, const Target& target) {
  return target.sms * std::max<std::uint64_t>(1, target.threads_per_sm / threads);
}

std::uint64_t covering_blocks(std::uint64_t accesses, std::uint64_t threads, std::uint64_t in_flight) {
  return (accesses + threads * in_flight - 1) / (threads * in_flight);
}

// Works keys out on demand, since defaults and "=key" values depend on other keys in no fixed order.
// NOLINTBEGIN(misc-no-recursion): `open_` bounds the depth by the number of keys.
class Resolver {
 public:
  Resolver(const Config& config, const Choices& choices, const Target& target)
      : config_(config), choices_(choices), target_(target) {}

  // As typed or defaulted: launch.blocks can still be a word.
  const Value& value(const std::string& key) {
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    if (!open_.insert(key).second) throw InputError(where(key), formatted("{} depends on itself", key));
    const auto chosen = choices_.find(key);
    Value result = chosen == choices_.end() ? default_value(key) : typed_value(key, *chosen->second);
    open_.erase(key);
    return values_.emplace(key, std::move(result)).first->second;
  }

  Value final_value(const std::string& key) {
    if (key != "launch.blocks" || std::holds_alternative<std::uint64_t>(value(key))) return value(key);
    if (!covers()) return filling_blocks(number("launch.threads"), target_);
    std::uint64_t longest = 0;
    for (const StreamEntry& stream : config_.streams) longest = std::max(longest, number(stream.name + ".accesses"));
    return covering_blocks(longest, number("launch.threads"), number("launch.in_flight"));
  }

  std::uint64_t number(const std::string& key) { return std::get<std::uint64_t>(final_value(key)); }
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

  // The line that set the key, or else the header of its stream.
  [[nodiscard]] Location where(const std::string& key) const {
    if (const auto chosen = choices_.find(key); chosen != choices_.end()) return chosen->second->where;
    for (const StreamEntry& stream : config_.streams) {
      if (key.starts_with(stream.name + ".")) return stream.where;
    }
    return config_.streams.front().where;
  }

 private:
  Value typed_value(const std::string& key, const Literal& literal) {
    if (!literal.text.starts_with('=')) return parse_value(key, literal, target_);
    const std::string leader(trimmed(literal.text.substr(1)));
    check_key(config_, leader, literal.where);
    const Value followed = final_value(leader);
    const auto* count = std::get_if<std::uint64_t>(&followed);
    return parse_value(
        key, {count != nullptr ? std::to_string(*count) : std::get<std::string>(followed), literal.where}, target_);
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
        {"passes", one},   {"warmup", zero}, {"scope", "grid"},     {"cache", "cold"},
        {"sink", "value"}, {"op", "load"},   {"policy", "default"}, {"addressing", "global"},
        {"type", "u32"},   {"offset", zero}, {"pattern", "linear"}, {"seed", one},
    };
    const std::string owner = key.substr(0, key.find('.'));
    const std::string name = key.substr(owner.size() + 1);
    if (const auto found = fixed.find(name); found != fixed.end()) return found->second;
    if (name == "blocks") return any_chase() ? Value(one) : Value("fill");
    if (name == "threads") return any_chase() ? one : 256;
    if (name == "in_flight") return covers() ? one : 4;
    if (name == "stride") {
      return chases(owner) ? 128 : static_cast<std::uint64_t>(parse_data_type(word(owner + ".type")).bytes());
    }
    if (name == "accesses") return number(owner + ".size") / number(owner + ".stride");
    if (name == "record") return number(owner + ".stride");
    if (name == "window") return number(owner + ".size");
    throw InputError(where(key), formatted("stream `{}` has no size; add size = \"16KiB\"", owner));
  }

  const Config& config_;
  const Choices& choices_;
  const Target& target_;
  std::map<std::string, Value> values_;
  std::set<std::string> open_;
};
// NOLINTEND(misc-no-recursion)

void check_stream(const Resolver& resolver, const Stream& stream) {
  const auto require = [&](bool holds, const char* key, const auto& cause) {
    const std::string dotted = stream.name + "." + key;
    if (!holds) throw InputError(resolver.where(dotted), formatted("{}: {}", dotted, cause()));
  };
  const Addresses& at = stream.addresses;
  const DataType& type = stream.access.type;
  const auto width = static_cast<std::uint64_t>(type.bytes());
  const auto misaligned = [&](std::uint64_t bytes) {
    return formatted("{} would misalign a {}, which faults on a GPU; use a multiple of {} or a narrower type",
                     counted(bytes, "byte"), type.name, width);
  };
  require(at.stride % width == 0, "stride", [&] { return misaligned(at.stride); });
  require(at.offset % width == 0, "offset", [&] { return misaligned(at.offset); });
  require(at.size >= at.stride, "size", [&] {
    return formatted("{} is less than one stride of {}; raise the size", counted(at.size, "byte"), at.stride);
  });
  if (at.pattern == Pattern::random || at.pattern == Pattern::chase) {
    require(at.record % at.stride == 0, "record",
            [&] { return formatted("a record must be a whole number of strides of {} bytes", at.stride); });
    require(at.record <= at.size, "record", [] { return "the record is larger than the stream; lower it"; });
    require(at.window >= at.record, "window",
            [&] { return formatted("the window must hold at least one record of {} bytes", at.record); });
  }
  if (stream.chases()) {
    require(stream.loads(), "pattern", [] { return "a chase follows what it loads, so it cannot store"; });
    require(type.lane_bytes >= 4, "type", [] { return "a chase's nodes hold addresses; use u32 or u64"; });
    require(type.lane_bytes == 8 || at.offset + at.size <= std::uint64_t{1} << 32U, "size",
            [] { return "32-bit links reach 4 GiB at most; set type = \"u64\""; });
  }
  try {
    check_legal(stream.access);
  } catch (const InputError& error) {
    require(false, "policy", [&] { return error.what(); });
  }
}

Stream resolve_stream(Resolver& resolver, const std::string& name) {
  const auto number = [&](const char* key) { return resolver.number(name + "." + key); };
  resolver.value(name + ".policy");  // Reports a bad policy with its line.
  Stream stream{name,
                {resolver.choice<Op>(name + ".op"), resolver.choice<Addressing>(name + ".addressing"),
                 parse_policy(resolver.spelling(name + ".policy")), parse_data_type(resolver.word(name + ".type"))},
                {resolver.choice<Pattern>(name + ".pattern"), number("size"), number("stride"), number("offset"),
                 number("accesses"), number("record"), number("window"), number("seed")}};
  check_stream(resolver, stream);
  return stream;
}

void check_launch(const Resolver& resolver, const Point& point) {
  const Launch& launch = point.launch;
  if (launch.covers && point.chases()) {
    throw InputError(resolver.where("launch.blocks"),
                     "launch.blocks: every thread of a chase walks the whole ring, so there is nothing to cover; give "
                     "a count or \"fill\"");
  }
  if (launch.blocks > find_key("launch.blocks")->most) {
    throw InputError(resolver.where("launch.blocks"),
                     "launch.blocks: covering this takes more blocks than a grid can have; raise threads or in_flight");
  }
  // Counts are reported as doubles, and must stay exact.
  constexpr double most_accesses = 0x1p44;
  for (const Stream& stream : point.streams) {
    const std::uint64_t copies =
        stream.chases() ? launch.blocks * launch.threads : (launch.scope == Scope::block ? launch.blocks : 1);
    const double accesses = static_cast<double>(stream.addresses.accesses) * static_cast<double>(copies) *
                            static_cast<double>(launch.passes + launch.warmup);
    if (accesses > most_accesses) {
      throw InputError(resolver.where("launch.passes"),
                       formatted("stream `{}` would make {:.3g} accesses in one launch, and the limit is {:.3g}; lower "
                                 "its size or the passes",
                                 stream.name, accesses, most_accesses));
    }
  }
}

}  // namespace

Point resolve_point(const Config& config, const Choices& choices, const Target& target) {
  Resolver resolver(config, choices, target);
  Point point;
  for (const StreamEntry& stream : config.streams) point.streams.push_back(resolve_stream(resolver, stream.name));
  point.launch = {.blocks = resolver.number("launch.blocks"),
                  .threads = resolver.number("launch.threads"),
                  .passes = resolver.number("launch.passes"),
                  .warmup = resolver.number("launch.warmup"),
                  .in_flight = resolver.number("launch.in_flight"),
                  .scope = resolver.choice<Scope>("launch.scope"),
                  .cache = resolver.choice<CacheState>("launch.cache"),
                  .sink = resolver.choice<Sink>("launch.sink"),
                  .covers = resolver.covers()};
  check_launch(resolver, point);
  for (const std::string& key : dotted_keys(config)) point.params.emplace_back(key, resolver.final_value(key));
  return point;
}

std::uint64_t named_block_count(const std::string& word, const Point& point, const Target& target) {
  if (word == "fill") return filling_blocks(point.launch.threads, target);
  std::uint64_t longest = 0;
  for (const Stream& stream : point.streams) longest = std::max(longest, stream.addresses.accesses);
  return covering_blocks(longest, point.launch.threads, point.launch.in_flight);
}

}  // namespace cacheprobe
