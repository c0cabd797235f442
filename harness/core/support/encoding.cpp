#include "core/support/encoding.h"

#include <utf8.h>

#include "core/support/error.h"

namespace cacheprobe::inline core {

std::optional<std::string> decoded_by_mark(std::string bytes) try {
  if (bytes.starts_with("\xef\xbb\xbf")) return bytes.substr(3);
  const bool is_big_endian = bytes.starts_with("\xfe\xff");
  if (!is_big_endian && !bytes.starts_with("\xff\xfe")) return bytes;
  if (bytes.size() % 2 != 0) return std::nullopt;
  std::u16string units;
  for (std::size_t at = 2; at < bytes.size(); at += 2) {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    units += static_cast<char16_t>(is_big_endian ? first << 8U | second : second << 8U | first);
  }
  return utf8::utf16to8(units);
} catch (const utf8::exception&) {
  return std::nullopt;
}

std::string as_utf8(std::string bytes, const std::string& origin, const std::string& if_binary) {
  std::optional<std::string> text = decoded_by_mark(std::move(bytes));
  if (!text) throw InputError({origin}, "this is UTF-16 that is cut short or damaged; save it again, as UTF-8");
  const std::size_t end_of_text = text->find_last_not_of('\0') + 1;
  if (text->find('\0') < end_of_text) {
    throw InputError({origin}, "this is not text, or is UTF-16 with no byte-order mark; save it as UTF-8" +
                                   (if_binary.empty() ? "" : ", or " + if_binary));
  }
  return std::move(*text);
}

}  // namespace cacheprobe::inline core
