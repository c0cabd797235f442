#include "core/support/encoding.h"

#include <cstdint>
#include <string_view>

namespace cacheprobe::inline core {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  const unsigned following = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
  text += static_cast<char>((following == 0 ? 0 : 0xff80U >> following) | code >> (6 * following));
  for (unsigned i = following; i-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3fU));
}

std::string from_utf16(std::string_view bytes, std::size_t high_byte) {
  const auto unit = [&](std::size_t at) {
    return std::uint32_t{static_cast<unsigned char>(bytes[at + high_byte])} << 8U |
           static_cast<unsigned char>(bytes[at + 1 - high_byte]);
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    std::uint32_t code = unit(at);
    if (code >> 10U == 0x36 && at + 2 < bytes.size() && unit(at + 2) >> 10U == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10U | (unit(at) & 0x3ffU));
    }
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

std::string as_utf8(std::string bytes) {
  if (bytes.size() >= 2 && bytes.size() % 2 == 0) {
    if (bytes.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0)) {
      bytes = from_utf16(bytes, 1);
    } else if (bytes.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0)) {
      bytes = from_utf16(bytes, 0);
    }
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  return bytes;
}

}  // namespace cacheprobe::inline core
