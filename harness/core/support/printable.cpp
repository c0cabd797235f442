#include "core/support/printable.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

struct Utf8Character {
  std::uint32_t code = 0;
  std::size_t bytes = 0;
};

// Empty unless the text starts with the one valid encoding of a character.
std::optional<Utf8Character> leading_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return Utf8Character{.code = lead, .bytes = 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  std::uint32_t code = lead & (0x7fU >> bytes);
  for (const char c : text.substr(1, bytes - 1)) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xc0U) != 0x80U) return std::nullopt;
    code = code << 6U | (byte & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> least_by_length{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < least_by_length.at(bytes) || code > 0x10ffff || is_surrogate) return std::nullopt;
  return Utf8Character{.code = code, .bytes = bytes};
}

bool needs_escape(std::uint32_t code) {
  using Codes = std::pair<std::uint32_t, std::uint32_t>;
  constexpr std::array ranges{
      Codes{0x0000, 0x0008}, Codes{0x000b, 0x001f},  // C0, less the tab and the line feed.
      Codes{0x007f, 0x009f},                         // DEL and C1.
      Codes{0x061c, 0x061c}, Codes{0x200e, 0x200f},  // Marks of direction.
      Codes{0x2028, 0x202e},                         // Line separators, and overrides of direction.
      Codes{0x2060, 0x206f},                         // Invisible operators, and isolates of direction.
      Codes{0x200b, 0x200b}, Codes{0xfeff, 0xfeff},  // Spaces of no width.
      Codes{0xfffe, 0xffff},                         // XML cannot hold these.
  };
  return std::any_of(ranges.begin(), ranges.end(),
                     [&](const Codes& range) { return code >= range.first && code <= range.second; });
}

bool is_printable_ascii(char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\t'; }

}  // namespace

std::string printable(std::string text) {
  if (std::all_of(text.begin(), text.end(), is_printable_ascii)) return text;
  std::string shown;
  for (std::string_view rest = text; !rest.empty();) {
    if (rest.starts_with("\r\n")) rest.remove_prefix(1);
    const std::optional<Utf8Character> character = leading_character(rest);
    if (!character) {
      shown += formatted("\\x{:02x}", static_cast<unsigned char>(rest.front()));
    } else if (!is_printable_ascii(rest.front()) && needs_escape(character->code)) {
      shown += formatted("\\u{:04x}", character->code);
    } else {
      shown += rest.substr(0, character->bytes);
    }
    rest.remove_prefix(character ? character->bytes : 1);
  }
  return shown;
}

std::string shell_quoted(std::string path) {
  constexpr std::string_view plain = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-+./,:@";
  if (path.starts_with('-')) path.insert(0, "./");
  if (!path.empty() && path.find_first_not_of(plain) == std::string::npos) return path;

  // Only $'...' can spell a character that must not be printed.
  const bool needs_codes = printable(path) != path || path.find_first_of("\t\n") != std::string::npos;
  std::string word = needs_codes ? "$'" : "'";
  for (const char c : path) {
    if (needs_codes && plain.find(c) == std::string_view::npos) {
      word += formatted("\\{:03o}", static_cast<unsigned char>(c));
    } else {
      word += c == '\'' ? "'\\''" : std::string(1, c);
    }
  }
  return word + "'";
}

}  // namespace cacheprobe::inline core
