#pragma once

#include <chrono>
#include <cstddef>
#include <ostream>
#include <string_view>

#include "core/support/printable.h"
#include "core/support/text.h"

namespace cacheprobe::results {

constexpr std::string_view erase_line = "\r\x1b[K";

// Shows how far a long run is, and nothing during a short one. A terminal gets one line that is rewritten and
// erased at the end; a log gets a new line every ten seconds.
class ProgressLine {
 public:
  using Clock = std::chrono::steady_clock;

  ProgressLine(std::ostream& out, bool terminal, Clock::time_point start = Clock::now())
      : out_(out), terminal_(terminal), due_(start + (terminal ? quiet_start : log_interval)) {}
  ~ProgressLine() {
    if (terminal_ && shown_) out_ << erase_line << std::flush;
  }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // A total of 0 is a stage that cannot be counted.
  void update(std::string_view stage, std::size_t done, std::size_t total, Clock::time_point now = Clock::now()) {
    // An uncounted stage reports only once, so a terminal shows it at once.
    if (now < due_ && (!terminal_ || total > 0)) return;
    due_ = now + (terminal_ ? terminal_interval : log_interval);
    shown_ = true;
    const std::string text = total == 0 ? formatted("{}...", stage) : formatted("{}: {} of {}", stage, done, total);
    out_ << (terminal_ ? erase_line : "") << printable(text) << (terminal_ ? "" : "\n") << std::flush;
  }

 private:
  static constexpr std::chrono::milliseconds quiet_start{1000};
  static constexpr std::chrono::milliseconds terminal_interval{100};
  static constexpr std::chrono::milliseconds log_interval{10'000};

  std::ostream& out_;
  bool terminal_;
  bool shown_ = false;
  Clock::time_point due_;
};

}  // namespace cacheprobe::results
