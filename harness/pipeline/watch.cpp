#include "pipeline/watch.h"

#include "support/clock.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

constexpr double patience_s = 2;  // With any one launch, or piece of work on the host.

}  // namespace

Watch::Watch(std::optional<double> limit_s, GiveUp give_up) : limit_s_(limit_s), give_up_(std::move(give_up)) {
  if (!give_up_) return;
  interrupts_.emplace();
  thread_ = std::thread([this] { keep_watch(); });
}

Watch::~Watch() { stop(); }

void Watch::stop() {
  if (!thread_.joinable()) return;
  {
    const auto held = lock();
    ended_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Watch::launching(const Point* point) {
  const auto held = lock();
  point_ = point;
  since_ = std::chrono::steady_clock::now();
}

void Watch::be_patient(bool patient) {
  const auto held = lock();
  patient_ = patient;
}

Heartbeat Watch::host_work(const char* stage, const Progress& progress) {
  return [this, stage, &progress, start = std::chrono::steady_clock::now()](std::uint64_t done, std::uint64_t total) {
    const double passed_s = seconds_since(start);
    if (passed_s > patience_s) be_patient(false);
    if (limit_s_ && passed_s > *limit_s_)
      throw std::runtime_error(formatted("{} on the host ran past the time limit of {:g} s", stage, *limit_s_));
    progress(formatted("{}, in percent", stage), static_cast<std::size_t>(100 * done / total), 100);
  };
}

void Watch::keep_watch() {
  auto held = lock();
  while (!wake_.wait_for(held, std::chrono::milliseconds(20), [this] { return ended_; })) {
    const double running_s = point_ != nullptr ? seconds_since(since_) : 0;
    if (Interrupts::count() > (patient_ && running_s < patience_s ? 1 : 0)) give_up_(Cut::interrupt, point_);
    if (limit_s_ && running_s > *limit_s_) give_up_(Cut::time_limit, point_);
  }
}

}  // namespace cacheprobe
