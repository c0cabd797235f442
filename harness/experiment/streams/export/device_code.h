#pragma once

#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// Streams go by letter, so that nothing a user typed becomes code.
[[nodiscard]] inline char letter_of(std::size_t stream) { return static_cast<char>('a' + stream); }

// The kernel `probe`, written out for this one point to be read by people, and all that it calls. It makes the accesses
// of the generated kernel in the same order, but works each address out afresh, so its time is not that kernel's.
// Throws InputError for an index table that is too long to write out.
[[nodiscard]] std::string exported_device_code(const Point& point);

}  // namespace cacheprobe::experiment
