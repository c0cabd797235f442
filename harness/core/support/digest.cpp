#include "core/support/digest.h"

#include <cstdint>

#include "core/support/text.h"

namespace cacheprobe::inline core {

std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3U;
  return formatted("{:016x}", hash);
}

std::string digest_of_lines(std::string text) {
  std::erase(text, '\r');
  return digest(text);
}

}  // namespace cacheprobe::inline core
