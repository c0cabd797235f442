#include "experiment/streams/point.h"

#include "core/support/number_text.h"
#include "core/support/text.h"

#include <map>

namespace cacheprobe::experiment {

void Point::set_param(std::string_view key, const Value& value) {
  for (auto& [name, held] : params) {
    if (name == key) held = value;
  }
}

std::vector<Value> Point::values_on(const std::vector<std::string>& axes) const {
  std::vector<Value> values;
  values.reserve(axes.size());
  for (const std::string& axis : axes) values.push_back(value_on(axis));
  return values;
}

std::vector<Phase> Point::phases() const {
  std::map<std::uint64_t, std::vector<Stream>> by_number;
  for (const Stream& stream : streams) by_number[stream.phase].push_back(stream);
  std::vector<Phase> result;
  for (auto& [number, members] : by_number) {
    Launch part = launch;
    part.passes = members.front().passes;
    if (!result.empty()) part.warmup = 0;
    result.push_back({{part, std::move(members)}});
  }
  return result;
}

const Stream* Point::ring_under(const Stream& stream) const {
  const auto found = std::find_if(streams.begin(), streams.end(),
                                  [&](const Stream& other) { return other.chases() && other.buffer == stream.buffer; });
  return found != streams.end() ? &*found : nullptr;
}

std::uint64_t Point::buffer_bytes(const Stream& owner) const {
  std::uint64_t bytes = 0;
  for (const Stream& stream : streams) {
    if (stream.buffer == owner.index) bytes = std::max(bytes, stream.addresses.offset + stream.addresses.size);
  }
  return (bytes + 3) / 4 * 4;
}

bool Point::writes_to(const Stream& stream) const {
  return any([&](const Stream& other) { return other.changes_data() && other.buffer == stream.buffer; });
}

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
