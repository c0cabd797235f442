#pragma once

#include <string>

namespace cacheprobe::inline core {

// A plain sentence on why a point's numbers are what they are, or on how not to misread them.
struct Finding {
  std::string id;
  std::string text;

  // Findings of one topic differ in their numbers alone, so a report may show only the one of most weight. May be
  // empty.
  std::string topic = {};
  double weight = 0;
};

}  // namespace cacheprobe::inline core
