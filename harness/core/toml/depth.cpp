#include "core/toml/reader.h"

#include <algorithm>

namespace cacheprobe::inline core {
namespace {

// The offset past the string that starts at `start`.
std::size_t end_of_toml_string(std::string_view toml, std::size_t start) {
  const char quote = toml[start];
  const std::string_view triple = quote == '"' ? R"(""")" : "'''";
  const bool multiline = toml.substr(start).starts_with(triple);
  for (std::size_t at = start + (multiline ? triple.size() : 1); at < toml.size(); ++at) {
    if (toml[at] == '\\' && quote == '"') {
      ++at;
    } else if (!multiline && (toml[at] == quote || toml[at] == '\n')) {
      return at + 1;
    } else if (multiline && toml.substr(at).starts_with(triple)) {
      // Its last characters may be quotes themselves.
      return std::min(toml.find_first_not_of(quote, at), toml.size());
    }
  }
  return toml.size();
}

}  // namespace

std::optional<std::size_t> too_deep_at(std::string_view toml) {
  int brackets = 0;
  int parts = 1;
  for (std::size_t at = 0; at < toml.size();) {
    const char c = toml[at];
    if (c == '.') ++parts;
    if (c == '=' || c == ',' || c == '\n') parts = 1;
    if (c == '[' || c == '{') ++brackets;
    if (c == ']' || c == '}') brackets = std::max(0, brackets - 1);
    if (parts > most_toml_depth || brackets > most_toml_depth) return at;
    if (c == '"' || c == '\'') {
      at = end_of_toml_string(toml, at);
    } else {
      at = c == '#' ? toml.find('\n', at) : at + 1;
    }
  }
  return std::nullopt;
}

}  // namespace cacheprobe::inline core
