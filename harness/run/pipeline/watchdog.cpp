#include "run/pipeline/watchdog.h"

#include "core/support/clock.h"
#include "core/support/text.h"

namespace cacheprobe::run {

constexpr double patience_s = 2;  // An interrupt waits no longer for a launch, or for work on the host.

Watchdog::Watchdog(std::optional<double> limit_s, GiveUp give_up) : limit_s_(limit_s), give_up_(std::move(give_up)) {
  if (!give_up_) return;
  interrupts_.emplace();
  thread_ = std::thread([this] { keep_watch(); });
}

Watchdog::~Watchdog() { stop(); }

void Watchdog::stop() {
  if (!thread_.joinable()) return;
  {
    const auto held = lock();
    ended_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Watchdog::launching(const measuring::Launchable* work) {
  const auto held = lock();
  number_ = work != nullptr ? work->facts().number : std::nullopt;
  running_since_ = work != nullptr ? std::optional(std::chrono::steady_clock::now()) : std::nullopt;
}

void Watchdog::be_patient(bool patient) {
  const auto held = lock();
  patient_ = patient;
}

Heartbeat Watchdog::host_work(const char* stage, const Progress& progress) {
  return [this, stage, &progress, start = std::chrono::steady_clock::now()](std::uint64_t done, std::uint64_t total) {
    const double passed_s = seconds_since(start);
    if (passed_s > patience_s) be_patient(false);
    if (limit_s_ && passed_s > *limit_s_)
      throw std::runtime_error(formatted("{} on the host ran past the time limit of {:g} s", stage, *limit_s_));
    progress(formatted("{}, in percent", stage), static_cast<std::size_t>(100 * done / total), 100);
  };
}

void Watchdog::keep_watch() {
  auto held = lock();
  while (!wake_.wait_for(held, std::chrono::milliseconds(20), [this] { return ended_; })) {
    const double running_s = running_since_ ? seconds_since(*running_since_) : 0;
    const int left_to_the_run = patient_ && running_s < patience_s ? 1 : 0;
    if (Interrupts::count() > left_to_the_run) give_up_(Cut::interrupt, number_);
    if (limit_s_ && running_s > *limit_s_) give_up_(Cut::time_limit, number_);
  }
}

}  // namespace cacheprobe::run
