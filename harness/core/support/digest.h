#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/support/text.h"

namespace cacheprobe::inline core {

// FNV-1a as 16 hex digits. Stable between runs and machines; not for security.
[[nodiscard]] inline std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3U;
  return formatted("{:016x}", hash);
}

// The same whatever the text's line ends are, since copying between systems can change them.
[[nodiscard]] inline std::string digest_of_lines(std::string text) {
  std::erase(text, '\r');
  return digest(text);
}

}  // namespace cacheprobe::inline core
