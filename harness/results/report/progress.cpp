#include "results/report/progress.h"

#include "core/support/printable.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

constexpr std::chrono::milliseconds quiet_start{1000};
constexpr std::chrono::milliseconds terminal_interval{100};
constexpr std::chrono::milliseconds log_interval{10'000};

}  // namespace

ProgressLine::ProgressLine(std::ostream& out, bool terminal, Clock::time_point start)
    : out_(out), terminal_(terminal), due_(start + (terminal ? quiet_start : log_interval)) {}

ProgressLine::~ProgressLine() {
  if (terminal_ && shown_) out_ << erase_line << std::flush;
}

void ProgressLine::update(std::string_view stage, std::size_t done, std::size_t total, Clock::time_point now) {
  // An uncounted stage reports only once, so a terminal shows it at once.
  if (now < due_ && !(terminal_ && total == 0)) return;
  due_ = now + (terminal_ ? terminal_interval : log_interval);
  shown_ = true;
  const std::string text = total == 0 ? formatted("{}...", stage) : formatted("{}: {} of {}", stage, done, total);
  out_ << (terminal_ ? erase_line : "") << printable(text) << (terminal_ ? "" : "\n") << std::flush;
}

}  // namespace cacheprobe::results
