#include "experiment/streams/context_settings.h"

#include "core/support/number_text.h"
#include "core/support/text.h"
#include "measuring/l2_state.h"

namespace cacheprobe::experiment {

bool keeps_lines_in_l2(const Point& point) {
  return point.any([](const Stream& s) { return s.persist > 0 || s.access.policy.has("L2::evict_last"); });
}

ContextSettings::ContextSettings(const Point& point, const std::vector<StreamPlace>& places, int device_index)
    : keeps_lines_(keeps_lines_in_l2(point)) {
  const std::uint64_t fetch = point.launch.l2_fetch;
  if (fetch != 0 && fetch_.emplace(CU_LIMIT_MAX_L2_FETCH_GRANULARITY, fetch).granted() != fetch) {
    throw std::runtime_error(
        formatted("launch.l2_fetch asks for {} bytes, and the driver keeps to {}", fetch, fetch_->granted()));
  }
  for (const Stream& stream : point.streams) {
    if (stream.persist == 0) continue;
    const Addresses& at = stream.addresses;
    const std::uint64_t room = cuda::device_attribute(device_index, CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE);
    const std::uint64_t widest =
        cuda::device_attribute(device_index, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE);
    if (room == 0) throw std::runtime_error("this GPU sets no L2 aside for a persisting window");
    if (const std::string reason = too_wide_for_a_window(stream, widest); !reason.empty())
      throw std::runtime_error(reason);
    const std::uint64_t granted = set_aside_.emplace(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, room).granted();
    if (granted < room) {
      throw std::runtime_error(
          formatted("the driver sets {} of L2 aside for a persisting window, and not the {} asked for",
                    bytes_text(static_cast<double>(granted)), bytes_text(static_cast<double>(room))));
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes this device address as a pointer.
    window_ = {reinterpret_cast<void*>(cuda::device_pointer(places.at(stream.index).buffer + at.offset)),
               static_cast<std::size_t>(at.size), static_cast<float>(stream.persist), CU_ACCESS_PROPERTY_PERSISTING,
               CU_ACCESS_PROPERTY_STREAMING};
  }
}

ContextSettings::~ContextSettings() {
  try {
    if (keeps_lines_) measuring::release_persisting_lines();
  } catch (const std::exception&) {
    return;  // It fails only after a fault, which the call that met it has reported.
  }
}

}  // namespace cacheprobe::experiment
