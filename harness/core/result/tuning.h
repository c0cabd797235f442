#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace cacheprobe::inline core {

// How many times faster than the baseline: the median over repeats, and an interval that holds the true median with 99%
// confidence, whatever the distribution.
struct Gain {
  double low = 1;
  double value = 1;
  double high = 1;
};

// What a search for policies found. Its experiment has the baseline and any winner as its points.
struct Tuning {
  struct Finalist {
    std::map<std::string, std::string> policies;  // By stream.
    double time_us = 0;
    Gain gain;
    bool is_winner = false;
  };

  std::size_t kernels = 0;  // How many kernels were timed.
  std::size_t repeats = 0;  // How often each finalist was timed.
  bool finished = true;     // False if time ran out while there were still changes to try.
  double baseline_us = 0;
  std::vector<Finalist> finalists = {};  // The fastest first.
};

}  // namespace cacheprobe::inline core
