#pragma once

#include <algorithm>
#include <string_view>

namespace cacheprobe::inline core {

// Takes the first line off `text`, and gives it without its end: LF, CR LF or a lone CR.
[[nodiscard]] inline std::string_view take_line(std::string_view& text) {
  const std::string_view::const_iterator end =
      std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line = text.substr(0, static_cast<std::size_t>(end - text.begin()));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

// Takes the next run of other characters than `separators` off `rest`. Empty at its end.
[[nodiscard]] inline std::string_view next_piece(std::string_view& rest, std::string_view separators) {
  rest.remove_prefix(std::min(rest.find_first_not_of(separators), rest.size()));
  const std::string_view piece = rest.substr(0, rest.find_first_of(separators));
  rest.remove_prefix(piece.size());
  return piece;
}

}  // namespace cacheprobe::inline core
