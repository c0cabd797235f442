#include "experiment/streams/window.h"

#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::experiment {

// A window is made of whole pages. One that reaches the limit is accepted by the driver, and then has no effect.
std::string too_wide_for_a_window(const Stream& stream, std::uint64_t widest) {
  constexpr std::uint64_t page_bytes = 4096;
  const Addresses& at = stream.addresses;
  const std::uint64_t pages = (at.offset % page_bytes + at.size + page_bytes - 1) / page_bytes;
  if (stream.persist == 0 || pages * page_bytes < widest) return "";
  return formatted("a persisting window must be smaller than {} in whole pages of 4 KiB, and stream {} spans {}",
                   bytes_text(static_cast<double>(widest)), stream.name,
                   bytes_text(static_cast<double>(pages * page_bytes)));
}

}  // namespace cacheprobe::experiment
