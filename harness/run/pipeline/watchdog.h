#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "core/result/result.h"
#include "core/support/interrupts.h"
#include "core/support/parallel.h"
#include "core/support/progress.h"
#include "measuring/launchable.h"

namespace cacheprobe::run {

// Ends a run that cannot end itself, because its thread is waiting for a kernel that nothing can stop.
class Watchdog {
 public:
  // It is called on another thread, with lock() held, and does not return. `number` is that of the running launch.
  using GiveUp = std::function<void(Cut cause, std::optional<std::size_t> number)>;

  // With no `give_up`, nothing is watched.
  Watchdog(std::optional<double> limit_s, GiveUp give_up);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // To be held while writing what `give_up` reads.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }
  [[nodiscard]] bool interrupted() const { return interrupts_ && Interrupts::count() > 0; }

  // This launch begins, or with null the last one has ended.
  void launching(const measuring::Launchable* work);
  // While this is set, the first interrupt is left to the run, which is about to finish several points.
  void be_patient(bool patient);

  // Watches long work on the host that starts now. It shows progress, and throws std::runtime_error past the limit.
  [[nodiscard]] Heartbeat host_work(const char* stage, const Progress& progress);

  // After this `give_up` is not called, so the run can conclude by itself. Interrupts are still counted.
  void stop();

 private:
  void keep_watch();

  std::optional<double> limit_s_;
  GiveUp give_up_;
  std::optional<Interrupts> interrupts_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::optional<std::size_t> number_;
  std::optional<std::chrono::steady_clock::time_point> running_since_;
  bool patient_ = false;
  bool ended_ = false;
  std::thread thread_;
};

}  // namespace cacheprobe::run
