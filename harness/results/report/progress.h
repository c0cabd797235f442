#pragma once

#include <chrono>
#include <cstddef>
#include <ostream>
#include <string_view>

namespace cacheprobe::results {

constexpr std::string_view erase_line = "\r\x1b[K";

// Shows how far a long run is, and nothing during a short one. A terminal gets one line that is rewritten and
// erased at the end; a log gets a new line every ten seconds.
class ProgressLine {
 public:
  using Clock = std::chrono::steady_clock;

  ProgressLine(std::ostream& out, bool terminal, Clock::time_point start = Clock::now());
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // A total of 0 is a stage that cannot be counted.
  void update(std::string_view stage, std::size_t done, std::size_t total, Clock::time_point now = Clock::now());

 private:
  std::ostream& out_;
  bool terminal_;
  bool shown_ = false;
  Clock::time_point due_;
};

}  // namespace cacheprobe::results
